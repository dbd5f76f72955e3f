package sim

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/pkg/errors"
	"k8s.io/client-go/kubernetes"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// cluster is one simulated workload cluster.
type cluster struct {
	options Options
	key     client.ObjectKey
	dir     string
	// prefix is its own part of etcd, and subnet the first three bytes of its addresses.
	prefix, subnet string

	life context.Context
	end  context.CancelFunc

	// lifecycle is held while a node boots or goes, and guards the API server.
	lifecycle sync.Mutex
	apiServer *process.Process
	workload  workload

	mu        sync.Mutex
	addresses map[string]string
	hosts     map[string]*Host
}

func newCluster(options Options, object *clusterv1.Cluster, subnet string) *cluster {
	c := &cluster{
		options: options, key: client.ObjectKeyFromObject(object), subnet: subnet,
		dir:       filepath.Join(options.Dir, object.Namespace+"_"+object.Name),
		prefix:    "/simulated/" + string(object.UID),
		addresses: map[string]string{}, hosts: map[string]*Host{},
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

func (c *cluster) apiAddress() string { return c.subnet + ".1" }

func (c *cluster) nodeAddress(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.addresses[name] == "" {
		c.addresses[name] = fmt.Sprintf("%s.%d", c.subnet, 2+len(c.addresses))
	}
	return c.addresses[name]
}

func (c *cluster) host(name string) *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts[name]
}

func (c *cluster) nodeDir(name string) string { return filepath.Join(c.dir, "nodes", name) }

func (c *cluster) createNode(ctx context.Context, node infra.Node) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	if c.life.Err() != nil {
		return errors.New("its cluster has been deleted")
	}
	if c.host(node.Name) != nil {
		return nil
	}

	files, err := bootstrapFiles(node.BootstrapData)
	if err != nil {
		return err
	}
	if c.workload.Interface == nil {
		if err := c.initialize(ctx, string(files[initConfigFile]), node.Version); err != nil {
			return err
		}
	}
	controlPlane := util.IsControlPlaneMachine(node.Machine)
	if controlPlane {
		if err := recordCertificateExpiry(ctx, c.options.Management, node.Machine); err != nil {
			return err
		}
	}
	if err := c.workload.register(ctx, node, controlPlane); err != nil {
		return err
	}
	return c.boot(node, controlPlane, files)
}

// initialize does for the first node what "kubeadm init" would.
func (c *cluster) initialize(ctx context.Context, kubeadmFile, version string) error {
	configuration := pretend.FindClusterConfiguration(kubeadmFile)
	if configuration == "" {
		return errors.New("it is to join a cluster that no node has initialised")
	}
	config, err := c.startAPIServer(ctx)
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	w := workload{clientset}
	if err := w.awaitReady(ctx, c.apiServer); err != nil {
		return err
	}
	if err := w.install(ctx, configuration, version); err != nil {
		return err
	}
	c.workload = w
	return w.finishDeletedPods(c.life, func(node string) bool { return c.host(node) != nil })
}

func (c *cluster) boot(node infra.Node, controlPlane bool, files map[string][]byte) error {
	if err := os.RemoveAll(c.nodeDir(node.Name)); err != nil {
		return err
	}
	host, err := pretend.Boot(pretend.Options{
		Dir: c.nodeDir(node.Name), Name: node.Name, ControlPlane: controlPlane, Version: node.Version,
		Cluster: c.workload, AuthorizedKey: c.options.AuthorizedKey, Speed: hostSpeed, Files: files,
	})
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := host.WriteFile(name, content); err != nil {
			host.Close()
			return err
		}
	}
	if _, err := host.Listen(net.JoinHostPort(c.nodeAddress(node.Name), "22")); err != nil {
		host.Close()
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[node.Name] = host
	return nil
}

func (c *cluster) deleteNode(ctx context.Context, name string) error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	c.powerOff(name)
	if c.workload.Interface != nil && c.life.Err() == nil {
		if err := c.workload.deletePodsOf(ctx, name); err != nil {
			return err
		}
	}
	return os.RemoveAll(c.nodeDir(name))
}

func (c *cluster) powerOff(name string) {
	c.mu.Lock()
	host := c.hosts[name]
	delete(c.hosts, name)
	c.mu.Unlock()
	if host != nil {
		host.Close()
	}
}

func (c *cluster) close() {
	c.end()
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	// Hosts come and go only under the lifecycle lock.
	for name := range c.hosts {
		c.powerOff(name)
	}
	if c.apiServer != nil {
		c.apiServer.Kill()
	}
}
