package artifacts

import (
	"runtime"
	"strings"

	"github.com/pkg/errors"
)

const (
	// PrivatePrefix starts the repositories that the lab's registry serves only with a pull secret.
	PrivatePrefix = "private/"

	// AgentImage holds the checkout's manager and agent.
	AgentImage = Registry + "/lab/cluster-api-inplace:dev"
	// PrivateAgentImage is the same image behind a pull secret.
	PrivateAgentImage = Registry + "/" + PrivatePrefix + "cluster-api-inplace:dev"
)

// AddAgentImage writes an image to dir, and adds it as AgentImage and PrivateAgentImage. It is laid out like a
// release's, but has only this machine's architecture. The path of the manager may be empty.
func (n *Nodes) AddAgentImage(dir, agent, manager string) error {
	image := newImage(n.RootFS)
	image.entrypoint, image.user = "/manager", "65532"
	image.files["/inplace-agent"] = agent
	image.files["/inplace-agent-linux-"+runtime.GOARCH] = agent
	if manager != "" {
		image.files[image.entrypoint] = manager
	}
	if err := image.write(dir); err != nil {
		return errors.Wrap(err, "making the agent's image")
	}
	for _, reference := range []string{AgentImage, PrivateAgentImage} {
		n.Images[strings.TrimPrefix(reference, Registry+"/")] = dir
	}
	return nil
}
