package lab

import (
	"context"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
)

// These are the faults of real nodes. Each stays within the node's own namespaces.

// Repair takes a fault away again.
type Repair func(context.Context) error

// PowerOff pulls a node's plug. Unlike on a machine, what was written and not synced survives.
func (c *Cluster) PowerOff(nodeName string) error {
	backend, err := c.realBackend()
	if err != nil {
		return err
	}
	return backend.PowerOff(c.nodeID(nodeName))
}

// Reboot is PowerOff, and then a start from the same disk. It returns once the node's sshd runs.
func (c *Cluster) Reboot(ctx context.Context, nodeName string) error {
	backend, err := c.realBackend()
	if err != nil {
		return err
	}
	if err := backend.PowerOff(c.nodeID(nodeName)); err != nil {
		return err
	}
	return backend.PowerOn(ctx, c.nodeID(nodeName))
}

// AwaitShutdown returns once a node has shut itself down, also for a reboot. It stays off until Reboot is called.
func (c *Cluster) AwaitShutdown(ctx context.Context, nodeName string) error {
	backend, err := c.realBackend()
	if err != nil {
		return err
	}
	return backend.AwaitShutdown(ctx, c.nodeID(nodeName))
}

func (c *Cluster) realBackend() (*node.Backend, error) {
	backend, ok := c.lab.nodes.backend.(*node.Backend)
	if !ok {
		return nil, errors.New("this control is for real nodes; a simulated node has its own in Cluster.Host")
	}
	return backend, nil
}

// CutSSH loses every packet to and from a node's sshd.
func (c *Cluster) CutSSH(ctx context.Context, nodeName string) (Repair, error) {
	return c.drop(ctx, nodeName, "INPUT --protocol tcp --dport 22", "OUTPUT --protocol tcp --sport 22")
}

// Isolate loses every packet between a node and the rest of the lab.
func (c *Cluster) Isolate(ctx context.Context, nodeName string) (Repair, error) {
	return c.drop(ctx, nodeName, "INPUT --in-interface eth0", "OUTPUT --out-interface eth0")
}

func (c *Cluster) drop(ctx context.Context, nodeName string, rules ...string) (Repair, error) {
	script := func(action string) (lines string) {
		for _, rule := range rules {
			lines += "iptables --wait " + action + " " + rule + " --jump DROP\n"
		}
		return lines
	}
	return c.inflict(ctx, nodeName, script("--insert"), script("--delete"))
}

// BreakKubelet gives a node's kubelet RemovedKubeletFlag from its next start on.
func (c *Cluster) BreakKubelet(ctx context.Context, nodeName string) (Repair, error) {
	return c.inflict(ctx, nodeName,
		`sed --in-place "/^KUBELET_EXTRA_ARGS=/s/\$/ $1/" /etc/default/kubelet`,
		`sed --in-place "s/ $1//" /etc/default/kubelet`,
		RemovedKubeletFlag)
}

// RemovedKubeletFlag changes nothing for the kubelet of OldVersion, and keeps that of NewVersion from starting.
const RemovedKubeletFlag = "--register-schedulable"

// BreakAPIServer has a node take, for the API server of version, an image that exits with a complaint about
// artifacts.UnknownFeatureGate.
func (c *Cluster) BreakAPIServer(ctx context.Context, nodeName, version string) (Repair, error) {
	return c.breakImage(ctx, nodeName, "kube-apiserver:"+version)
}

// BreakEtcd has a node take, for the etcd that goes with version, an image that ruins the data and never serves.
func (c *Cluster) BreakEtcd(ctx context.Context, nodeName, version string) (Repair, error) {
	return c.breakImage(ctx, nodeName, "etcd:"+etcdVersions[version]+"-0")
}

func (c *Cluster) breakImage(ctx context.Context, nodeName, name string) (Repair, error) {
	const (
		images = "ctr --namespace k8s.io images "
		pull   = images + "pull --hosts-dir /etc/containerd/certs.d "
	)
	return c.inflict(ctx, nodeName, pull+`"$2"; `+images+`tag --force "$2" "$1"`, pull+`"$1"`,
		artifacts.Registry+"/"+name, artifacts.Registry+"/"+artifacts.BrokenPrefix+name)
}

// LimitDisk makes a node's directory a file system of its own, with room for so many more bytes. It may be called
// again. That file system is in memory, so that nothing fills the host's disk, and a reboot loses it.
func (c *Cluster) LimitDisk(ctx context.Context, nodeName, dir string, free int64) error {
	return c.Script(ctx, nodeName, `
		mkdir --parents "$1"
		if ! mountpoint --quiet "$1"; then
			cd "$1"
			mount --types tmpfs --options size=2g,mode=700 limited "$1"
			tar --create . | tar --extract --directory "$1"
		fi
		used=$(df --block-size=1 --output=used "$1" | tail --lines=1)
		mount --options remount,size=$((used + $2)) "$1"`,
		dir, strconv.FormatInt(free, 10))
}

// inflict runs one script on a node, and returns what runs another. Both are given args.
func (c *Cluster) inflict(ctx context.Context, nodeName, fault, repair string, args ...string) (Repair, error) {
	return func(ctx context.Context) error { return c.Script(ctx, nodeName, repair, args...) }, c.Script(ctx, nodeName, fault, args...)
}

// Script runs a shell script as root on a real node, up to its first error.
func (c *Cluster) Script(ctx context.Context, nodeName, script string, args ...string) error {
	_, err := c.Exec(ctx, nodeName, append([]string{"sh", "-euc", strings.TrimSpace(script), "sh"}, args...)...)
	return err
}
