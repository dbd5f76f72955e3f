package node

import (
	"context"
	"path"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Binary is one of the programs that an upgrade replaces.
type Binary string

// The binaries, by their file names.
const (
	Kubeadm Binary = "kubeadm"
	Kubelet Binary = "kubelet"
	Kubectl Binary = "kubectl"
)

// Binaries returns the file that each binary is installed as, behind any symbolic links. Kubectl is left out
// if the node does without it.
func (n Node) Binaries(ctx context.Context) (map[Binary]string, error) {
	service, err := systemd.Show(ctx, n.Host, KubeletUnit)
	switch {
	case err != nil:
		return nil, err
	case !service.Exists:
		return nil, failure.Errorf(job.UnsupportedHost, "the host has no %s", KubeletUnit)
	case path.Base(service.Program) != string(Kubelet):
		return nil, failure.Errorf(job.UnsupportedHost, "%s starts %s rather than a kubelet binary", KubeletUnit, service.Program)
	}

	binaries := map[Binary]string{}
	if binaries[Kubelet], err = n.Host.Resolve(service.Program); err != nil {
		return nil, failure.Classify(job.UnsupportedHost, errors.Wrapf(err, "failed to find what %s starts", KubeletUnit))
	}
	for _, binary := range []Binary{Kubeadm, Kubectl} {
		found, err := n.Host.LookPath(string(binary))
		if err != nil {
			// A service's PATH lacks places such as /opt/bin.
			found = path.Join(path.Dir(service.Program), string(binary))
		}
		if resolved, err := n.Host.Resolve(found); err == nil {
			binaries[binary] = resolved
		}
	}
	if binaries[Kubeadm] == "" {
		return nil, failure.Errorf(job.UnsupportedHost, "the host has no kubeadm on the PATH or in %s", path.Dir(service.Program))
	}
	// A kubectl that leads to another program, such as snap or a wrapper, is not ours to overwrite.
	if !strings.HasPrefix(path.Base(binaries[Kubectl]), string(Kubectl)) {
		delete(binaries, Kubectl)
	}
	for binary, file := range binaries {
		if !strings.HasPrefix(path.Base(file), string(binary)) {
			return nil, failure.Errorf(job.UnsupportedHost, "%s is a link to %s, which the agent will not overwrite", binary, file)
		}
	}
	return binaries, nil
}
