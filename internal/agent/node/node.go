// Package node observes a kubeadm node: where its binaries are, what it runs, and whether that is healthy.
// Every answer is as of now, and it changes nothing on the node.
package node

import (
	"context"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Node is the node that a job is meant for.
type Node struct {
	Host host.Host
	Name string
	Role job.Role

	// AdminStandIn is a kubeconfig to use in the place of admin.conf, or "".
	AdminStandIn string

	Versions *Versions
}

// CheckIdentity fails unless the host is a kubeadm node with this name and role. An address may have passed to
// another machine, and kubeadm upgrades any control plane that it finds.
func (n Node) CheckIdentity() error {
	joined, err := host.Exists(n.Host, KubeletKubeconfig)
	if err != nil {
		return err
	}
	if !joined {
		return failure.Errorf(job.UnsupportedHost, "the host has no %s, so kubeadm did not set it up", KubeletKubeconfig)
	}
	credentials, err := n.loadKubeconfig(KubeletKubeconfig)
	if err != nil {
		return failure.Classify(job.UnsupportedHost, err)
	}
	if name, ok := strings.CutPrefix(credentials.certificate.Leaf.Subject.CommonName, "system:node:"); ok && name != n.Name {
		return failure.Errorf(job.InvalidJob, "the job is for node %s, but this host is node %s", n.Name, name)
	}

	manifest := ManifestPath(APIServer)
	switch isControlPlane, err := host.Exists(n.Host, manifest); {
	case err != nil:
		return err
	case isControlPlane && n.Role != job.ControlPlane:
		return failure.Errorf(job.InvalidJob, "the job is for a worker, but the host has %s", manifest)
	case !isControlPlane && n.Role == job.ControlPlane:
		return failure.Errorf(job.InvalidJob, "the job is for a control-plane node, but the host has no %s", manifest)
	}
	return nil
}

// Facts returns what the node runs.
func (n Node) Facts(ctx context.Context) (*job.Facts, error) {
	binaries, err := n.Binaries(ctx)
	if err != nil {
		return nil, err
	}
	kubelet, err := n.kubelet(ctx)
	if err != nil {
		return nil, err
	}
	binaries[Kubelet] = kubelet.executable()

	facts, err := n.factsOf(ctx, binaries)
	if err != nil || n.Role != job.ControlPlane {
		return facts, err
	}

	components, err := n.controlPlane(ctx, kubelet)
	if err != nil {
		return nil, err
	}
	for _, c := range components {
		if c.name == Etcd {
			continue
		}
		if c.version.IsZero() {
			return nil, errors.Errorf("the image that %s runs has no tag that gives its version", c.name)
		}
		facts.Versions[c.name] = c.version.String()
	}
	facts.HoldsVirtualIP, facts.LeadsEtcd = n.VirtualIP(ctx) != "", n.leadsEtcd(ctx)
	return facts, nil
}

// InstalledFacts returns what a control-plane node would run, were it able to.
func (n Node) InstalledFacts(ctx context.Context) (*job.Facts, error) {
	binaries, err := n.Binaries(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := n.factsOf(ctx, binaries)
	if err != nil {
		return nil, err
	}
	for _, component := range []string{APIServer, ControllerManager, Scheduler} {
		manifest, err := n.manifest(component)
		if err != nil {
			return nil, err
		}
		if v := imageVersion(manifest.Image); !v.IsZero() {
			facts.Versions[component] = v.String()
		}
	}
	return facts, nil
}

func (n Node) factsOf(ctx context.Context, binaries map[Binary]string) (*job.Facts, error) {
	facts := &job.Facts{Architecture: n.Host.Architecture(), Versions: map[string]string{}}
	for binary, path := range binaries {
		v, err := n.Version(ctx, binary, path)
		if err != nil {
			return nil, err
		}
		facts.Versions[string(binary)] = v.String()
	}
	pki, _ := n.PKI() // No job fails for want of these.
	facts.Certificates = pki.Facts()
	return facts, nil
}
