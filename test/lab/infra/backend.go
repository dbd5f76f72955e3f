// Package infra is the lab's infrastructure provider. Its controllers keep Cluster API's contract, and a
// Backend supplies the nodes.
package infra

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Backend makes nodes, real or simulated. Its methods are idempotent and safe to call concurrently.
type Backend interface {
	// CreateCluster prepares what the cluster's nodes share and returns its control-plane endpoint.
	CreateCluster(ctx context.Context, cluster *clusterv1.Cluster) (clusterv1.APIEndpoint, error)
	// DeleteCluster undoes CreateCluster.
	DeleteCluster(ctx context.Context, cluster *clusterv1.Cluster) error

	// CreateNode boots a node and returns once its Node has the ProviderID.
	CreateNode(ctx context.Context, node Node) error
	// DeleteNode destroys a node and its disk.
	DeleteNode(ctx context.Context, node Node) error
	// Address returns where the node's SSH server listens, on port 22.
	Address(node Node) string
}

// Node is what the provider knows of one node.
type Node struct {
	Cluster *clusterv1.Cluster
	Machine *clusterv1.Machine

	// Name is the host's and the Node's name: cp1, cp2, w1 and so on. It is unique within its cluster.
	Name       string
	ProviderID string

	// Version is that of the binaries in its image.
	Version string

	// BootstrapData is the cloud-config that Cluster API's bootstrap provider wrote. DeleteNode gets none.
	BootstrapData []byte
}
