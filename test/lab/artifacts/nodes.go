package artifacts

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// NodeVersions are the versions that real nodes can run, oldest first. conda-forge has each of them. Another
// version needs only a row here, since its kubeadm says which images go with it.
var NodeVersions = []string{
	"v1.30.3",
	"v1.31.4",
	"v1.32.3",
	"v1.33.2",
	"v1.33.4",
	"v1.34.0",
	"v1.34.3",
}

// nodeBinaries are installed on a node and served by the mirror.
var nodeBinaries = []string{"kubeadm", "kubelet", "kubectl"}

// Nodes is everything that real nodes are made of.
type Nodes struct {
	// RootFS is a Debian root without Kubernetes.
	RootFS string
	// Layers holds, by version, a directory to lay over RootFS that installs that version's binaries.
	Layers map[string]string
	// Images holds the directory of each image by repository and tag, as in "kube-proxy:v1.34.3".
	// It has the manifest in ManifestFile, and each blob in a file named after its digest.
	Images map[string]string
}

// OpenBinary opens kubeadm, kubelet or kubectl.
func (n *Nodes) OpenBinary(version, name string) (*os.File, error) {
	layer, ok := n.Layers[version]
	if !ok || !slices.Contains(nodeBinaries, name) {
		return nil, errors.Errorf("the lab has no %s %s", name, version)
	}
	return os.Open(filepath.Join(layer, "usr/bin", name))
}

// Nodes prepares nodes that can run the given versions. It needs root.
func (c *Cache) Nodes(ctx context.Context, versions []string) (nodes *Nodes, err error) {
	for _, version := range versions {
		if !slices.Contains(NodeVersions, version) {
			return nil, errors.Errorf("real nodes cannot run %s; choose one of %s, or simulated nodes", version, strings.Join(NodeVersions, ", "))
		}
	}
	nodes = &Nodes{Layers: map[string]string{}, Images: map[string]string{}}
	if nodes.RootFS, err = c.rootFS(ctx); err != nil {
		return nil, err
	}
	for _, version := range versions {
		if nodes.Layers[version], err = c.nodeLayer(ctx, version); err != nil {
			return nil, err
		}
		if err := c.addImages(ctx, nodes, version); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *Cache) nodeLayer(ctx context.Context, version string) (string, error) {
	return c.ensure(filepath.Join("node-layers", version), func(out, _ string) error {
		bin := filepath.Join(out, "usr/bin")
		if err := os.MkdirAll(bin, 0o755); err != nil {
			return errors.WithStack(err)
		}
		for _, name := range nodeBinaries {
			path, err := c.Kubernetes(ctx, version, name)
			if err != nil {
				return err
			}
			if err := linkOrCopy(path, filepath.Join(bin, name)); err != nil {
				return err
			}
		}
		// Only this kubeadm cannot do without crictl. It stays on the node through later upgrades, as on a real host.
		if !strings.HasPrefix(version, "v1.30.") {
			return nil
		}
		crictl, err := c.crictl(ctx)
		if err != nil {
			return err
		}
		return linkOrCopy(crictl, filepath.Join(bin, "crictl"))
	})
}
