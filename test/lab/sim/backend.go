// Package sim is the lab's backend without real nodes. Each cluster is a real kube-apiserver and nothing else,
// and each node is a pretend machine that runs the real agent behind an SSH server.
//
// Clusters and nodes listen on loopback addresses of their own, at ports 6443 and 22, so the backend needs a
// private network namespace in which it may bind low ports.
package sim

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// Options configure a Backend.
type Options struct {
	// Dir takes a directory for each cluster, with its API server's log and its nodes' disks.
	Dir string
	// APIServerBinary is the kube-apiserver that every cluster runs, whatever version its nodes pretend to have.
	APIServerBinary string
	// EtcdURL is a plain HTTP etcd that the clusters share. Somebody else has to compact it.
	EtcdURL string
	// Management reads and writes Secrets and KubeadmConfigs in the management cluster.
	Management client.Client
	// AuthorizedKey logs in on every node: as root, or as any other user with passwordless sudo.
	AuthorizedKey ssh.PublicKey
}

// Backend implements infra.Backend.
type Backend struct {
	options Options

	mu       sync.Mutex
	clusters map[client.ObjectKey]*cluster
	// created counts the clusters so far, so that none inherits an address.
	created int
	closed  bool
}

var _ infra.Backend = &Backend{}

// New returns a backend without clusters.
func New(options Options) (*Backend, error) {
	if _, err := os.Stat(options.APIServerBinary); err != nil {
		return nil, errors.Wrap(err, "failed to find kube-apiserver")
	}
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	return &Backend{options: options, clusters: map[client.ObjectKey]*cluster{}}, os.MkdirAll(options.Dir, 0o755)
}

// Close stops every cluster and node, and leaves their files.
func (b *Backend) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for _, c := range b.clusters {
		c.close()
	}
	clear(b.clusters)
}

// Binary returns what a mirror has to serve as kubeadm, kubelet or kubectl of a version.
func Binary(name, version string) []byte { return pretend.Binary(name, version) }

// Host returns a node, or nil if it has not booted or has been destroyed.
func (b *Backend) Host(clusterNamespace, clusterName, nodeName string) *Host {
	c := b.cluster(client.ObjectKey{Namespace: clusterNamespace, Name: clusterName})
	if c == nil {
		return nil
	}
	return c.host(nodeName)
}

func (b *Backend) cluster(key client.ObjectKey) *cluster {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clusters[key]
}

// CreateCluster chooses the endpoint. Its API server starts with the first node, when there is a CA.
func (b *Backend) CreateCluster(ctx context.Context, object *clusterv1.Cluster) (clusterv1.APIEndpoint, error) {
	if err := createEtcdSecrets(ctx, b.options.Management, object); err != nil {
		return clusterv1.APIEndpoint{}, err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return clusterv1.APIEndpoint{}, errors.New("the simulated backend is closed")
	}
	key := client.ObjectKeyFromObject(object)
	if b.clusters[key] == nil {
		b.created++
		b.clusters[key] = newCluster(b.options, object, fmt.Sprintf("127.%d.%d", 1+b.created/256, b.created%256))
	}
	return clusterv1.APIEndpoint{Host: b.clusters[key].apiAddress(), Port: apiServerPort}, nil
}

// DeleteCluster stops the cluster's API server and any nodes that are left.
func (b *Backend) DeleteCluster(_ context.Context, object *clusterv1.Cluster) error {
	key := client.ObjectKeyFromObject(object)
	b.mu.Lock()
	c := b.clusters[key]
	delete(b.clusters, key)
	b.mu.Unlock()
	if c != nil {
		c.close()
	}
	return nil
}

// CreateNode boots a node. Of its bootstrap data it honours the files, and runs none of the commands.
func (b *Backend) CreateNode(ctx context.Context, node infra.Node) error {
	c := b.cluster(client.ObjectKeyFromObject(node.Cluster))
	if c == nil {
		return errors.Errorf("cluster %s has not been created", client.ObjectKeyFromObject(node.Cluster))
	}
	return errors.Wrapf(c.createNode(ctx, node), "failed to create simulated node %s", node.Name)
}

// DeleteNode destroys a node, its disk and its pods. Cluster API deletes the Node.
func (b *Backend) DeleteNode(ctx context.Context, node infra.Node) error {
	if c := b.cluster(client.ObjectKeyFromObject(node.Cluster)); c != nil {
		return errors.Wrapf(c.deleteNode(ctx, node.Name), "failed to delete simulated node %s", node.Name)
	}
	return nil
}

// Address returns the node's loopback address, or "" if its cluster does not exist.
func (b *Backend) Address(node infra.Node) string {
	if c := b.cluster(client.ObjectKeyFromObject(node.Cluster)); c != nil {
		return c.nodeAddress(node.Name)
	}
	return ""
}
