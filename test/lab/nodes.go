package lab

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim"
)

// nodes is what differs between real and simulated nodes.
type nodes struct {
	backend               infra.Backend
	configureControlPlane func(*controlplanev1.KubeadmControlPlane)
	// mirrorHost is an address of the lab's that the nodes can reach.
	mirrorHost string
	binaries   mirror.Source
	// versions are those that the mirror lists. For simulated nodes it serves any other too.
	versions []string
}

func (l *Lab) realNodes() (nodes, error) {
	backend, err := node.NewBackend(node.Options{
		Dir:           l.Dir.Nodes(),
		LogDir:        l.Dir.Logs(),
		Artifacts:     l.inventory.Nodes,
		Init:          l.Dir.Binary("node-init"),
		Cgroup:        l.inventory.Cgroup,
		AuthorizedKey: l.sshKey.public,
	})
	return nodes{
		backend:               backend,
		configureControlPlane: node.ConfigureControlPlane,
		mirrorHost:            node.Gateway,
		versions:              slices.Collect(maps.Keys(l.inventory.Nodes.Layers)),
		binaries: func(version, name string) (io.ReadSeekCloser, error) {
			return l.inventory.Nodes.OpenBinary(version, name)
		},
	}, err
}

func (l *Lab) simulatedNodes() (nodes, error) {
	backend, err := sim.New(sim.Options{
		Dir:             l.Dir.Nodes(),
		APIServerBinary: l.Dir.Binary("kube-apiserver"),
		EtcdURL:         etcdURL,
		Management:      l.Client,
		AuthorizedKey:   l.sshKey.public,
	})
	return nodes{
		backend:               backend,
		configureControlPlane: sim.ConfigureControlPlane,
		mirrorHost:            "127.0.0.1",
		versions:              slices.Concat(artifacts.NodeVersions, []string{"v1.35.0", "v1.36.0", "v1.37.0"}),
		binaries: func(version, name string) (io.ReadSeekCloser, error) {
			return memoryFile{bytes.NewReader(sim.Binary(name, version))}, nil
		},
	}, err
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// Host returns a simulated node with its controls, such as "cp1". It is nil if there is no such simulated node.
func (c *Cluster) Host(nodeName string) *sim.Host {
	if backend, simulated := c.lab.nodes.backend.(*sim.Backend); simulated {
		return backend.Host(c.Namespace, c.Name, nodeName)
	}
	return nil
}

// Exec runs a command as root on a real node, whether or not its sshd works, and returns its standard output.
func (c *Cluster) Exec(ctx context.Context, nodeName string, args ...string) (string, error) {
	return c.exec(ctx, nodeName, "", args...)
}

// WriteFile writes a file on the disk of a node, real or simulated.
func (c *Cluster) WriteFile(ctx context.Context, nodeName, path, content string) error {
	if host := c.Host(nodeName); host != nil {
		return errors.Wrapf(host.WriteFile(path, []byte(content)), "on node %s", nodeName)
	}
	_, err := c.exec(ctx, nodeName, content, "tee", path)
	return err
}

// ReadFile reads a file on the disk of a node, real or simulated.
func (c *Cluster) ReadFile(ctx context.Context, nodeName, path string) (string, error) {
	if host := c.Host(nodeName); host != nil {
		content, err := host.ReadFile(path)
		return string(content), errors.Wrapf(err, "on node %s", nodeName)
	}
	return c.Exec(ctx, nodeName, "cat", path)
}

func (c *Cluster) exec(ctx context.Context, nodeName, input string, args ...string) (string, error) {
	cmd, err := node.Command(ctx, c.lab.Dir.Nodes(), c.nodeID(nodeName), args...)
	if err != nil {
		return "", err
	}
	cmd.Stdin = strings.NewReader(input)
	out, err := process.Output(cmd)
	return out, errors.Wrapf(err, "on node %s", nodeName)
}

func (c *Cluster) nodeID(nodeName string) node.ID {
	return node.ID{Namespace: c.Namespace, Cluster: c.Name, Name: nodeName}
}
