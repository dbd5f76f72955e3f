package steps

import (
	"context"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
)

const (
	// stopGrace is the kubelet's own. Only an API server uses it up, on its clients' watches.
	stopGrace = 30 * time.Second
	// drainTime lets an API server that takes no more requests answer those that it has.
	drainTime = 2 * time.Second

	// quorumPatience bounds the wait for a peer once the node's API server is down. The cluster is then short of two,
	// and a rollback returns one of them.
	quorumPatience = 15 * time.Second

	// failoverPatience is how long a virtual IP may stay after the pod that manages it has stopped.
	failoverPatience = 5 * time.Second
)

// stopControlPlane stops each part before those that it needs. Above all, the API server never runs without its
// etcd: it would keep its connections, and answer none of their requests.
func (w *Work) stopControlPlane(ctx context.Context, b *backup.Backup) error {
	if stoppedBefore := b.Find(node.APIServer).Changed(w.host); !stoppedBefore {
		if err := w.awaitQuorum(ctx, b); err != nil {
			return err
		}
	}
	if err := systemd.Stop(ctx, w.host, node.KubeletUnit); err != nil {
		return err
	}
	if err := w.await(ctx, func() error { return w.stopStaticPods(ctx, b) }); err != nil {
		return err
	}
	if err := w.stopComponents(ctx, b, node.Scheduler, node.ControllerManager, node.APIServer); err != nil || b.Etcd == nil {
		return err
	}
	if err := w.awaitFor(ctx, quorumPatience, func() error { return w.checkQuorum(ctx, b) }); err != nil {
		return err
	}
	w.handOverEtcd(ctx, &b.Etcd.Member)
	return w.stopComponents(ctx, b, node.Etcd)
}

// handOverEtcd does what etcd tries itself as it stops, when it may pick a member that is not healthy.
func (w *Work) handOverEtcd(ctx context.Context, member *node.EtcdMember) {
	to, err := w.node.HandOverEtcd(ctx, member)
	if w.despite(err); to != "" && err == nil {
		w.log.Printf("Handed etcd's leadership to %s", to)
	}
}

// stopStaticPods stops those of other people that have to restart anyway, and the one that holds a virtual IP: it can
// only pass that on while its API server runs. The address must not lead to one that is starting, which refuses
// every request with a 403.
func (w *Work) stopStaticPods(ctx context.Context, b *backup.Backup) error {
	return w.stopOtherPods(ctx, b, w.node.VirtualIP(ctx), func(pod node.StaticPod) bool { return w.mountsRenewedFile(pod, b) })
}

// stopOtherPods stops those that are due, and any that manages the address unless that is "".
func (w *Work) stopOtherPods(ctx context.Context, b *backup.Backup, address string, due func(node.StaticPod) bool) error {
	runtime, err := w.host.Runtime(b.RuntimeEndpoint)
	if err != nil {
		return err
	}
	defer runtime.Close()
	pods, err := w.node.OtherStaticPods(ctx, runtime)
	if err != nil {
		return err
	}
	released := false
	for _, pod := range pods {
		if manages := address != "" && pod.Names(address); manages || due(pod) {
			w.log.Printf("Stopping the static pod %s", pod.ID)
			if err := stopAll(ctx, runtime, pod.Containers, staticPodGrace); err != nil {
				return err
			}
			released = released || manages
		}
	}
	if !released {
		return nil
	}
	w.despite(w.awaitFor(ctx, failoverPatience, func() error {
		if w.node.VirtualIP(ctx) != "" {
			return errors.Errorf("the node still has the address %s", address)
		}
		return nil
	}))
	return nil
}

// stopComponents stops the kubelet, removes the components' manifests and ends their containers. The manifests go,
// or a reboot would start them again.
func (w *Work) stopComponents(ctx context.Context, b *backup.Backup, components ...string) error {
	if err := systemd.Stop(ctx, w.host, node.KubeletUnit); err != nil {
		return err
	}
	for _, component := range components {
		w.log.Printf("Stopping %s", component)
		grace := w.graceOf(component)
		if err := host.Remove(w.host, b.Find(component).Path); err != nil {
			return err
		}
		// After a reboot the runtime may be slower than the agent.
		if err := w.await(ctx, func() error { return w.stopContainers(ctx, b, component, grace) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *Work) graceOf(component string) time.Duration {
	if component == node.APIServer {
		return w.node.ShutdownDelay() + drainTime
	}
	return stopGrace
}

func (w *Work) stopContainers(ctx context.Context, b *backup.Backup, component string, grace time.Duration) error {
	runtime, err := w.host.Runtime(b.RuntimeEndpoint)
	if err != nil {
		return err
	}
	defer runtime.Close()
	containers, err := runtime.Containers(ctx)
	if err != nil {
		return err
	}
	return stopAll(ctx, runtime, w.node.ContainersOf(containers, component), grace)
}

func stopAll(ctx context.Context, runtime host.Runtime, containers []host.Container, grace time.Duration) error {
	for _, container := range containers {
		if err := runtime.Stop(ctx, container.ID, grace); err != nil {
			return err
		}
	}
	return nil
}
