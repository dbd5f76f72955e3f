package steps

import (
	"cmp"
	"context"
	"path"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
)

// snapshotEtcd takes a snapshot for people. No rollback uses it: it lacks the writes that came after it.
func (w *Work) snapshotEtcd(ctx context.Context) error {
	member, err := w.node.EtcdMember()
	if member == nil {
		return err
	}
	if err := w.retry(ctx, clusterRetries, func() error { return w.checkEtcdCanSpareNode(ctx) }); err != nil {
		return err
	}
	if err := host.MakeDir(w.host, backup.SnapshotsDir); err != nil {
		return err
	}
	bytes, err := backup.EtcdData{Files: w.host, Dir: member.DataDir}.DatabaseBytes()
	if err != nil {
		return err
	}
	if err := w.requireSpace(backup.SnapshotsDir, bytes, "the snapshot of etcd"); err != nil {
		return err
	}

	err = w.retry(ctx, clusterRetries, func() error {
		etcd, err := w.node.ConnectToEtcd(member)
		if err != nil {
			return err
		}
		defer etcd.Close()
		stream, err := etcd.Snapshot(ctx)
		if err != nil {
			return err
		}
		name, err := backup.SaveSnapshot(w.host, w.job.Version, stream)
		if err == nil {
			w.log.Printf("Saved and verified a snapshot of etcd as %s", name)
		}
		return err
	})
	if err != nil {
		return errors.Wrap(err, "failed to take a snapshot of etcd")
	}
	if w.unfinishedBackup() != nil {
		return nil // The snapshot from before that upgrade may bear another patch's name.
	}
	return backup.PruneSnapshots(w.host, w.job.Version)
}

// requireRoomForEtcd keeps the copies that are yet to come from filling the disk under a running etcd. The cold
// one is gone before kubeadm makes its own.
func (w *Work) requireRoomForEtcd(_ context.Context, b *backup.Backup) error {
	if b.Etcd == nil {
		return nil
	}
	bytes, err := w.etcdData(b).Bytes()
	if err == nil && onTrial(b) {
		err = w.requireSpace(b.Etcd.Member.DataDir, bytes, "the cold copy of etcd")
	}
	return cmp.Or(err, w.requireSpace(path.Dir(node.KubeadmTempDir), bytes, "kubeadm's copy of etcd"))
}

// describeEtcd finds out whether the upgrade leads towards etcd's point of no return.
func (w *Work) describeEtcd(ctx context.Context, b *backup.Backup) error {
	member, err := w.node.EtcdMember()
	if member == nil {
		return err
	}
	e := &backup.Etcd{Member: *member}
	if e.Peers, err = w.node.EtcdPeers(ctx, member); err != nil {
		return err
	}
	if e.From, _, err = w.node.EtcdVersions(ctx, member, member.URL); err != nil {
		return err
	}
	manifests, err := w.newManifests(ctx)
	if err != nil {
		return err
	}
	b.Etcd = e
	if !node.EtcdMinorOf(node.ImageIn([]byte(manifests[node.Etcd]), node.Etcd)).After(e.From) {
		return nil
	}

	e.NewManifest, e.Last = manifests[node.Etcd], true
	for _, peer := range e.Peers {
		// One that does not answer may have the new minor.
		if runs, _, err := w.node.EtcdVersions(ctx, member, peer); err == nil && !runs.After(e.From) {
			e.Last = false
		}
	}
	return nil
}

// onTrial reports whether the node has the only member, and its new minor has yet to serve.
func onTrial(b *backup.Backup) bool {
	return b.Etcd != nil && b.Etcd.NewManifest != "" && len(b.Etcd.Peers) == 0 && !b.Etcd.NoReturn
}

func (w *Work) etcdData(b *backup.Backup) backup.EtcdData {
	return backup.EtcdData{Files: w.host, Dir: b.Etcd.Member.DataDir}
}

// tryEtcd starts a sole member's new minor while there is no API server to write to it. Such a member makes its
// data unusable for the old minor as soon as it starts, whether or not it goes on to serve. Only a copy from
// between the two holds every acknowledged write, and kubeadm leaves no moment to take one.
func (w *Work) tryEtcd(ctx context.Context, b *backup.Backup) error {
	if !onTrial(b) {
		return nil
	}
	if err := w.copyEtcdCold(ctx, b); err != nil {
		return err
	}
	if err := w.writeNewEtcdManifest(b); err != nil {
		return err
	}
	if err := systemd.Restart(ctx, w.host, node.KubeletUnit); err != nil {
		return err
	}
	if err := w.awaitStart(ctx, func() error { return w.checkNewEtcd(ctx, b.Etcd) }); err != nil {
		return err
	}
	w.log.Printf("The new etcd serves, which is its point of no return")
	b.Etcd.NoReturn = true
	return b.Save(w.store)
}

func (w *Work) copyEtcdCold(ctx context.Context, b *backup.Backup) error {
	if done, err := w.etcdData(b).HasColdCopy(); done || err != nil {
		return err
	}
	if err := w.stopComponents(ctx, b, node.APIServer, node.Etcd); err != nil {
		return err
	}
	w.log.Printf("Copying etcd's data")
	return w.etcdData(b).CopyCold()
}

func (w *Work) writeNewEtcdManifest(b *backup.Backup) error {
	return host.WriteFile(w.host, b.Find(node.Etcd).Path, 0o600, []byte(b.Etcd.NewManifest))
}

func (w *Work) checkNewEtcd(ctx context.Context, e *backup.Etcd) error {
	if err := w.node.CheckEtcd(ctx, &e.Member, e.Member.URL); err != nil {
		return err
	}
	runs, _, err := w.node.EtcdVersions(ctx, &e.Member, e.Member.URL)
	if err == nil && !runs.After(e.From) {
		return errors.Errorf("etcd still runs %s", runs)
	}
	return err
}

// serveEtcd gives the new etcd its API server back.
func (w *Work) serveEtcd(ctx context.Context, b *backup.Backup) error {
	if b.Etcd == nil || !b.Etcd.NoReturn {
		return nil
	}
	if err := w.mendFiles(ctx, b); err != nil {
		return err
	}
	return w.etcdData(b).DropCold()
}

func (w *Work) checkEtcdCanSpareNode(ctx context.Context) error {
	member, err := w.node.EtcdMember()
	if member == nil {
		return err
	}
	peers, err := w.node.EtcdPeers(ctx, member)
	return cmp.Or(err, w.node.CheckQuorum(ctx, member, peers))
}

// awaitQuorum waits until the node's member may be restarted.
func (w *Work) awaitQuorum(ctx context.Context, b *backup.Backup) error {
	return w.await(ctx, func() error { return w.checkQuorum(ctx, b) })
}

// checkQuorum passes a member that does not run, which takes nothing with it. One that runs and does not answer
// us may still be voting.
func (w *Work) checkQuorum(ctx context.Context, b *backup.Backup) error {
	if b.Etcd == nil {
		return nil
	}
	peers, err := w.node.EtcdPeers(ctx, &b.Etcd.Member)
	if err != nil {
		if peers = b.Etcd.Peers; len(peers) == 0 || w.etcdIsStopped(ctx, b) {
			return ctx.Err()
		}
	}
	return w.node.CheckQuorum(ctx, &b.Etcd.Member, peers)
}

func (w *Work) etcdIsStopped(ctx context.Context, b *backup.Backup) bool {
	runtime, err := w.host.Runtime(b.RuntimeEndpoint)
	if err != nil {
		return false
	}
	defer runtime.Close()
	containers, err := runtime.Containers(ctx)
	return err == nil && len(w.node.ContainersOf(containers, node.Etcd)) == 0
}
