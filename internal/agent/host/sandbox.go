package host

import (
	"context"
	"crypto/rand"
	"regexp"

	"github.com/pkg/errors"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	trialName  = "inplace-agent-trial"
	trialLabel = "inplace.cluster.x-k8s.io/trial"
)

// sandboxID would make each attempt's error a new one, and so fill the log.
var sandboxID = regexp.MustCompile(` "[0-9a-f]{64}"`)

// Sandbox says how a runtime wants a pod's sandbox.
type Sandbox struct {
	// SystemdCgroup is true if its cgroup has to be in a slice.
	SystemdCgroup bool
}

func (r criRuntime) Version(ctx context.Context) (name, version string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	response, err := cri.NewRuntimeServiceClient(r).Version(ctx, &cri.VersionRequest{})
	if err != nil {
		return "", "", errors.Errorf("the container runtime does not answer: %s", status.Convert(err).Message())
	}
	return response.GetRuntimeName(), response.GetRuntimeVersion(), nil
}

// TrySandbox uses the host's network, since a network provider may refuse a pod that the cluster does not know.
func (r criRuntime) TrySandbox(ctx context.Context, sandbox Sandbox) error {
	defer r.removeTrials(ctx)
	config := &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Name: trialName, Namespace: "kube-system", Uid: rand.Text()},
		Labels:   map[string]string{trialLabel: "true"},
		Linux: &cri.LinuxPodSandboxConfig{
			SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: &cri.NamespaceOption{Network: cri.NamespaceMode_NODE}},
		},
	}
	if sandbox.SystemdCgroup {
		config.Linux.CgroupParent = "/system.slice"
	}
	limited, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	if _, err := cri.NewRuntimeServiceClient(r).RunPodSandbox(limited, &cri.RunPodSandboxRequest{Config: config}); err != nil {
		return errors.Errorf("the container runtime failed to start a container: %s", sandboxID.ReplaceAllString(status.Convert(err).Message(), ""))
	}
	return nil
}

// removeTrials also removes what earlier ones have left. It heeds no error, since the kubelet ends every pod that it
// does not know, and may have been faster.
func (r criRuntime) removeTrials(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	service := cri.NewRuntimeServiceClient(r)
	list, _ := service.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: map[string]string{trialLabel: "true"}}})
	for _, trial := range list.GetItems() {
		_, _ = service.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: trial.GetId()})
		_, _ = service.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: trial.GetId()})
	}
}
