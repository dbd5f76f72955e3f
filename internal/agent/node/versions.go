package node

import (
	"context"
	"encoding/json"
	"io/fs"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Versions remembers what each file has said of itself, because starting one of these programs costs more than all
// the rest of a health check. A nil Versions remembers nothing.
type Versions struct{ answers []answer }

type answer struct {
	binary  Binary
	file    fs.FileInfo
	version version.Version
}

// Version returns the version of the copy of a binary at a path.
func (n Node) Version(ctx context.Context, binary Binary, program string) (version.Version, error) {
	file, err := n.Host.Stat(program)
	if err != nil || n.Versions == nil {
		return n.askVersion(ctx, binary, program)
	}
	for _, known := range n.Versions.answers {
		if known.binary == binary && host.Unchanged(known.file, file) {
			return known.version, nil
		}
	}
	v, err := n.askVersion(ctx, binary, program)
	if err == nil {
		n.Versions.answers = append(n.Versions.answers, answer{binary, file, v})
	}
	return v, err
}

func (n Node) askVersion(ctx context.Context, binary Binary, program string) (version.Version, error) {
	args := map[Binary][]string{
		Kubeadm: {"version", "--output=short"},
		Kubelet: {"--version"},
		Kubectl: {"version", "--client", "--output=json"},
	}[binary]
	out, err := host.Output(ctx, n.Host, program, args...)
	if err != nil {
		return version.Version{}, errors.Wrapf(err, "failed to ask %s for its version", binary)
	}

	text := strings.TrimPrefix(out, "Kubernetes ")
	var kubectl struct{ ClientVersion struct{ GitVersion string } }
	if json.Unmarshal([]byte(out), &kubectl) == nil {
		text = kubectl.ClientVersion.GitVersion
	}
	v, err := version.Parse(text)
	return v, errors.Wrapf(err, "failed to read the version of %s", binary)
}
