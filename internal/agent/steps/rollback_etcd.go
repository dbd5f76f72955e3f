package steps

import (
	"context"
	"strings"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
)

// etcd's point of no return: every 4 seconds its leader asks each member for its version, and once all run a new
// minor it raises the cluster's version, which is stored with the data. A member of the old minor then refuses
// to start. See decideClusterVersion and MustDetectDowngrade in etcd's server/etcdserver/version.

// versionDecisionTime is how long after a member's end the cluster's version may still be raised on its account.
const versionDecisionTime = 5 * time.Second

func keepsEtcd(b *backup.Backup) bool { return b.Etcd != nil && b.Etcd.NoReturn }

// chooseEtcd sets NoReturn if the old etcd cannot come back.
func (w *Work) chooseEtcd(ctx context.Context, b *backup.Backup) error {
	e := b.Etcd
	if e == nil || e.NewManifest == "" || e.NoReturn {
		return nil
	}
	// The last member that serves has raised the version, or is about to.
	e.NoReturn = e.Last && w.checkNewEtcd(ctx, e) == nil

	if !e.NoReturn && len(e.Peers) > 0 {
		if _, isNew := w.etcdManifest(b); e.Last && isNew {
			// One that keeps failing may still show its version to the leader at any start.
			if err := w.awaitQuorum(ctx, b); err != nil {
				return err
			}
			if err := w.stopComponents(ctx, b, node.Etcd); err != nil {
				return err
			}
			if err := w.host.Sleep(ctx, versionDecisionTime); err != nil {
				return err
			}
		}
		e.NoReturn = w.clusterHasMovedOn(ctx, b)
	}
	if e.NoReturn {
		if err := b.Save(w.store); err != nil {
			w.log.Printf("Going on, though %v", err)
		}
	}
	return ctx.Err()
}

// clusterHasMovedOn asks every member. If none answers and it may have, it says so: the new minor can serve
// either way.
func (w *Work) clusterHasMovedOn(ctx context.Context, b *backup.Backup) bool {
	e, answered := b.Etcd, false
	for _, url := range append([]string{e.Member.URL}, e.Peers...) {
		_, cluster, err := w.node.EtcdVersions(ctx, &e.Member, url)
		if cluster.After(e.From) {
			return true
		}
		answered = answered || (err == nil && cluster == e.From)
	}
	return !answered && (e.Last || b.Upgraded)
}

// rollbackEtcd deals with all that is etcd's, but for an old manifest that goes back with the other files.
func (w *Work) rollbackEtcd(ctx context.Context, b *backup.Backup) error {
	if b.Etcd == nil {
		return nil
	}
	data := w.etcdData(b)
	if keepsEtcd(b) {
		if w.lacksNewEtcdManifest(b) {
			if err := w.writeNewEtcdManifest(b); err != nil {
				return err
			}
		}
		return data.DropCold()
	}

	// Only a trial that has not been passed has a cold copy, and no API server has run since it was taken.
	if has, err := data.HasColdCopy(); err != nil {
		return err
	} else if !has || !onTrial(b) {
		return data.DropCold()
	}
	if err := w.stopComponents(ctx, b, node.Etcd); err != nil {
		return err
	}
	w.log.Printf("Restoring etcd's data, since the new etcd never served")
	return data.RestoreCold()
}

// etcdManifest returns the one on the disk, which may be gone, and whether it names the new minor.
func (w *Work) etcdManifest(b *backup.Backup) (_ string, isNew bool) {
	manifest, _ := host.ReadFile(w.host, b.Find(node.Etcd).Path)
	return string(manifest), node.EtcdMinorOf(node.ImageIn(manifest, node.Etcd)).After(b.Etcd.From)
}

// lacksNewEtcdManifest also sees one that a power cut has torn, and that still names the new image.
func (w *Work) lacksNewEtcdManifest(b *backup.Backup) bool {
	manifest, isNew := w.etcdManifest(b)
	return !isNew || (manifest != b.Etcd.NewManifest && strings.HasPrefix(b.Etcd.NewManifest, strings.TrimRight(manifest, "\x00")))
}
