// Package node makes real nodes: systemd, sshd, containerd and the kubelet in namespaces of their own, booted
// from Cluster API's bootstrap data.
package node

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/balancer"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/registry"
)

// SSHUser may log in with the authorized key and use sudo. root may not log in.
const SSHUser = artifacts.NodeUser

const registryAddress = Gateway + ":5000"

// Options configure a Backend.
type Options struct {
	// Dir holds the nodes' disks, and LogDir the output of their boots and their journals.
	Dir, LogDir string
	Artifacts   *artifacts.Nodes
	// Init is the path of the program node-init.
	Init string
	// Cgroup is the parent of the nodes' cgroups.
	Cgroup        cgroup.Group
	AuthorizedKey ssh.PublicKey
}

// Backend is the infra.Backend of real nodes.
type Backend struct {
	opts Options

	mu        sync.Mutex
	balancers map[client.ObjectKey]*balancer.Balancer
	hosts     map[ID]*host
	lastSlot  slot
}

var _ infra.Backend = &Backend{}

// NewBackend sets up the nodes' network and registry in the current network namespace, which must be a sandbox's.
func NewBackend(opts Options) (*Backend, error) {
	if err := createBridge(); err != nil {
		return nil, errors.Wrap(err, "creating the nodes' network")
	}
	listener, err := net.Listen("tcp", registryAddress)
	if err != nil {
		return nil, errors.Wrap(err, "starting the registry")
	}
	server := &http.Server{Handler: registry.Registry(opts.Artifacts.Images), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It serves until the lab ends.
	return &Backend{opts: opts, balancers: map[client.ObjectKey]*balancer.Balancer{}, hosts: map[ID]*host{}, lastSlot: firstSlot - 1}, nil
}

// ConfigureControlPlane adds what a control plane needs on these nodes.
func ConfigureControlPlane(kcp *controlplanev1.KubeadmControlPlane) {
	// Cluster API has no field for kube-proxy's configuration. The file exists only on the node that runs init.
	spec := &kcp.Spec.KubeadmConfigSpec
	spec.PreKubeadmCommands = append(spec.PreKubeadmCommands,
		"if [ -f /run/kubeadm/kubeadm.yaml ]; then cat /etc/lab/kube-proxy.yaml >> /run/kubeadm/kubeadm.yaml; fi")
}

// CreateCluster starts the cluster's balancer.
func (b *Backend) CreateCluster(_ context.Context, cluster *clusterv1.Cluster) (clusterv1.APIEndpoint, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := client.ObjectKeyFromObject(cluster)
	if b.balancers[key] == nil {
		started, err := balancer.Listen(Gateway)
		if err != nil {
			return clusterv1.APIEndpoint{}, err
		}
		b.balancers[key] = started
	}
	return clusterv1.APIEndpoint{Host: Gateway, Port: int32(b.balancers[key].Port())}, nil
}

// DeleteCluster stops the cluster's balancer.
func (b *Backend) DeleteCluster(_ context.Context, cluster *clusterv1.Cluster) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := client.ObjectKeyFromObject(cluster)
	running := b.balancers[key]
	if running == nil {
		return nil
	}
	delete(b.balancers, key)
	return running.Close()
}

// CreateNode boots a node and runs its bootstrap data. A second call returns the outcome of the first.
func (b *Backend) CreateNode(ctx context.Context, node infra.Node) error {
	h, err := b.register(node)
	if err != nil {
		return err
	}
	h.bootOnce.Do(func() { h.bootErr = h.boot(ctx, node) })
	return h.bootErr
}

func (b *Backend) register(node infra.Node) (*host, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := idOf(node)
	if h := b.hosts[id]; h != nil {
		return h, nil
	}
	// An address is never used again, so that no stale neighbour entry or connection can reach the wrong node.
	if b.lastSlot == lastSlot {
		return nil, errors.New("the lab has used up its addresses; start a new one")
	}
	b.lastSlot++
	h := newHost(b.opts, id, b.lastSlot)
	b.hosts[id] = h
	if endpoint := b.balancers[client.ObjectKeyFromObject(node.Cluster)]; endpoint != nil && util.IsControlPlaneMachine(node.Machine) {
		endpoint.Add(h.apiServer(node.Cluster))
	}
	return h, nil
}

// DeleteNode powers a node off and destroys its disk.
func (b *Backend) DeleteNode(_ context.Context, node infra.Node) error {
	h := b.host(node)
	if h == nil {
		return nil
	}
	if err := h.destroy(); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.hosts, h.id)
	if endpoint := b.balancers[client.ObjectKeyFromObject(node.Cluster)]; endpoint != nil {
		endpoint.Remove(h.apiServer(node.Cluster))
	}
	return nil
}

// PowerOff pulls a node's plug: nothing on it is told, and its disk stays.
func (b *Backend) PowerOff(id ID) error {
	h, err := b.find(id)
	if err != nil {
		return err
	}
	return h.powerOff()
}

// PowerOn starts a node after PowerOff, with the same disk and address, and returns once its sshd runs.
func (b *Backend) PowerOn(ctx context.Context, id ID) error {
	h, err := b.find(id)
	if err != nil {
		return err
	}
	return h.start(ctx)
}

// AwaitShutdown returns once a node's init has ended. The node then stays off.
func (b *Backend) AwaitShutdown(ctx context.Context, id ID) error {
	h, err := b.find(id)
	if err != nil {
		return err
	}
	return h.awaitShutdown(ctx)
}

func (b *Backend) find(id ID) (*host, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if h := b.hosts[id]; h != nil {
		return h, nil
	}
	return nil, errors.Errorf("cluster %s has no node %s", id.Cluster, id.Name)
}

// Address returns the address of a node that was created.
func (b *Backend) Address(node infra.Node) string {
	if h := b.host(node); h != nil {
		return h.slot.address().Addr().String()
	}
	return ""
}

func (b *Backend) host(node infra.Node) *host {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.hosts[idOf(node)]
}

func idOf(node infra.Node) ID {
	return ID{Namespace: node.Cluster.Namespace, Cluster: node.Cluster.Name, Name: node.Name}
}
