package steps

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// reloadPatience outlasts the minute after which an API server looks at its certificate, if it has missed the change.
const reloadPatience = 75 * time.Second

// loadCertificates restarts what has read a file that is now new. The API server takes new names by itself.
func (w *Work) loadCertificates(ctx context.Context, b *backup.Backup, r renewal) error {
	pki, err := w.node.PKI()
	if err != nil {
		return err
	}
	if r.Stale == nil {
		if r.Stale, err = w.containerIDs(ctx, b); err != nil {
			return err
		}
		if err := w.store.WriteJSON(renewalFile, r); err != nil {
			return err
		}
	}
	renewed := renewedBy(r.Chores, pki)
	if hasChore(r.Chores, job.SANChore) && !r.Lapsed && !slices.ContainsFunc(renewed, needsAPIServerDown) {
		apiServer := pki.Find(node.APIServerCertificate)
		err := w.startKubelet(ctx, "") // An interrupted restart may have left it stopped.
		if err = cmp.Or(err, w.awaitFor(ctx, reloadPatience, func() error { return w.node.CheckServed(ctx, apiServer) })); err != nil {
			w.despite(err)
			renewed = append(renewed, apiServer)
		}
	}
	return w.restartReaders(ctx, b, r, renewed, func(_ node.Certificate, container host.Container) bool { return slices.Contains(r.Stale, container.ID) })
}

// needsAPIServerDown is true for etcd's too: without its etcd an API server keeps its connections, and answers none
// of their requests.
func needsAPIServerDown(c node.Certificate) bool {
	return c.Reader == node.APIServer || c.Reader == node.Etcd
}

// restartReaders ends the containers that hold another version of a certificate than the disk, for the kubelet to
// start them again. It moves no manifest, so a reboot at any point only does the same.
func (w *Work) restartReaders(ctx context.Context, b *backup.Backup, r renewal, changed node.PKI, outdated func(node.Certificate, host.Container) bool) error {
	containers, err := w.running(ctx, b)
	if err != nil {
		return err
	}
	holds := func(c node.Certificate, containers []host.Container) bool {
		return slices.ContainsFunc(containers, func(container host.Container) bool { return outdated(c, container) })
	}
	mounts := func(pod node.StaticPod) bool {
		return slices.ContainsFunc(changed, func(c node.Certificate) bool { return pod.Mounts(c.File) && holds(c, pod.Containers) })
	}
	due := map[string]bool{}
	for _, c := range changed {
		if c.Reader != "" && holds(c, w.node.ContainersOf(containers, c.Reader)) {
			due[c.Reader] = true
		}
	}

	if !due[node.Etcd] && !due[node.APIServer] {
		err = cmp.Or(w.stopOtherPods(ctx, b, "", mounts), w.stopControllers(ctx, b, due))
	} else {
		err = w.stopServers(ctx, b, r, due, mounts)
	}
	// However this ends, no node is left without its kubelet. A restart also ends its back-off from what was broken.
	if r.Lapsed {
		return cmp.Or(err, systemd.Restart(context.WithoutCancel(ctx), w.host, node.KubeletUnit))
	}
	return cmp.Or(err, w.startKubelet(ctx, ""))
}

func (w *Work) stopControllers(ctx context.Context, b *backup.Backup, due map[string]bool) error {
	for _, component := range []string{node.Scheduler, node.ControllerManager} {
		if due[component] {
			if err := w.stopForRestart(ctx, b, component, stopGrace); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Work) stopForRestart(ctx context.Context, b *backup.Backup, component string, grace time.Duration) error {
	w.log.Printf("Stopping %s", component)
	return w.stopContainers(ctx, b, component, grace)
}

// stopServers goes in the order of stopControlPlane, and leaves the kubelet stopped, which keeps that order.
func (w *Work) stopServers(ctx context.Context, b *backup.Backup, r renewal, due map[string]bool, mounts func(node.StaticPod) bool) error {
	member, err := w.node.EtcdMember()
	if err != nil {
		return err
	}
	// A member that is broken already takes nothing with it.
	careful := due[node.Etcd] && !r.EtcdLapsed && (!r.Lapsed || w.node.CheckEtcd(ctx, member, member.URL) == nil)
	awaitQuorum := func(patience time.Duration) error {
		if !careful {
			return nil
		}
		withEtcd := &backup.Backup{RuntimeEndpoint: b.RuntimeEndpoint, Etcd: &backup.Etcd{Member: *member, Peers: r.Peers}}
		return w.awaitFor(ctx, patience, func() error { return w.checkQuorum(ctx, withEtcd) })
	}
	stopKubelet := func() error { return systemd.Stop(ctx, w.host, node.KubeletUnit) }

	if err := awaitQuorum(clusterPatience); err != nil {
		return err
	}
	// The Node must not count as lost while its API server takes its leave.
	if w.node.ShutdownDelay() <= longestShutdownDelay {
		if err := stopKubelet(); err != nil {
			return err
		}
	}
	for _, stop := range []func() error{
		func() error { return w.stopOtherPods(ctx, b, w.node.VirtualIP(ctx), mounts) },
		func() error { return w.stopControllers(ctx, b, due) },
		func() error { return w.stopForRestart(ctx, b, node.APIServer, w.graceOf(node.APIServer)) },
		stopKubelet,
	} {
		if err := stop(); err != nil {
			return err
		}
	}
	if !due[node.Etcd] {
		return nil
	}
	if err := awaitQuorum(quorumPatience); err != nil {
		return err
	}
	if careful {
		w.handOverEtcd(ctx, member)
	}
	return w.stopForRestart(ctx, b, node.Etcd, stopGrace)
}

// verifyCertificates waits until the servers show the new certificates. A node that is recovered before enough of
// its peers can show only that of etcd's peer port.
func (w *Work) verifyCertificates(ctx context.Context, _ *backup.Backup, r renewal) error {
	pki, err := w.node.PKI()
	if err != nil {
		return err
	}
	member, err := w.node.EtcdMember()
	if err != nil {
		return err
	}
	written := writtenBy(r.Chores, pki)
	err = w.awaitServing(ctx, func() (err error) {
		if r.Lapsed && member != nil {
			if r.Awaits, err = w.node.EtcdOutOfReach(ctx, member); err != nil {
				return err
			}
		}
		if len(r.Awaits) > 0 {
			_, err = w.node.RunningKubelet(ctx)
			return cmp.Or(err, w.node.CheckServed(ctx, pki.Find(node.EtcdPeerCertificate)))
		}
		for _, c := range written {
			if err := w.node.CheckServed(ctx, c); err != nil {
				return err
			}
		}
		return w.node.CheckComponent(ctx, node.APIServer)
	})
	switch {
	case err != nil:
		return err
	case len(r.Awaits) > 0:
		return w.store.WriteJSON(renewalFile, r)
	case r.Lapsed || slices.ContainsFunc(renewedBy(r.Chores, pki), needsAPIServerDown):
		// A kubelet that has started without its API server backs off for up to a minute. This restarts no container.
		return w.restartKubelet(ctx)
	}
	return nil
}

func (w *Work) awaitServing(ctx context.Context, check func() error) error {
	return failure.Classify(job.Unhealthy, w.await(ctx, w.unlessCrashing(ctx, check)))
}
