package steps

import (
	"context"
	"strings"
	"time"

	"github.com/pkg/errors"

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

// chooseEtcd sets NoReturn if the old etcd cannot come back. It stores only what it has seen, and no guess.
func (w *Work) chooseEtcd(ctx context.Context, b *backup.Backup) error {
	e := b.Etcd
	if e == nil || e.NoReturn {
		return nil
	}
	manifest, isNew := w.etcdManifest(b)
	switch {
	case e.NewManifest == "":
		if isNew {
			e.NewManifest, e.NoReturn = manifest, true // Somebody else has upgraded it since.
		}
		return nil
	case e.Last && w.checkNewEtcd(ctx, e) == nil:
		// The last member that serves has raised the version, or is about to.
	case len(e.Peers) == 0:
		return ctx.Err()
	default:
		raised, known, err := w.askMembers(ctx, b, e.Last && isNew)
		if err != nil || !raised {
			// The new minor can serve either version, so with no word it stays wherever it may have run last.
			e.NoReturn = err == nil && !known && (isNew || manifest == "") && (e.Last || b.Upgraded)
			return err
		}
	}
	e.NoReturn = true
	w.despite(b.Save(w.store))
	return ctx.Err()
}

// askMembers finds out whether the cluster's version has been raised. A last member that keeps failing may show its
// version to the leader at any start, so it has to be stopped first.
func (w *Work) askMembers(ctx context.Context, b *backup.Backup, stopFirst bool) (raised, known bool, _ error) {
	if stopFirst {
		if err := w.checkQuorum(ctx, b); err != nil {
			return false, false, err
		}
		if err := w.stopComponents(ctx, b, node.Etcd); err != nil {
			return false, false, err
		}
		if err := w.host.Sleep(ctx, versionDecisionTime); err != nil {
			return false, false, err
		}
	}
	e := b.Etcd
	known = w.awaitFor(ctx, clusterPatience, func() error {
		silence := errors.New("no member of etcd tells its cluster's version")
		for _, url := range append([]string{e.Member.URL}, e.Peers...) {
			if _, cluster, err := w.node.EtcdVersions(ctx, &e.Member, url); err == nil && !e.From.After(cluster) {
				raised, silence = raised || cluster.After(e.From), nil
			}
		}
		return silence
	}) == nil
	return raised, known, ctx.Err()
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

	// The cold copy holds every write only for as long as no API server has come back, be it by somebody's hand.
	hasCopy, err := data.HasColdCopy()
	if err != nil {
		return err
	}
	hasAPIServer, err := host.Exists(w.host, b.Find(node.APIServer).Path)
	if err != nil {
		return err
	}
	if !hasCopy || hasAPIServer || !onTrial(b) {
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
	if b.Etcd == nil {
		return "", false
	}
	manifest, _ := host.ReadFile(w.host, b.Find(node.Etcd).Path)
	return string(manifest), node.EtcdMinorOf(node.ImageIn(manifest, node.Etcd)).After(b.Etcd.From)
}

// lacksNewEtcdManifest also sees one that a power cut has torn, and that still names the new image.
func (w *Work) lacksNewEtcdManifest(b *backup.Backup) bool {
	manifest, isNew := w.etcdManifest(b)
	return !isNew || (manifest != b.Etcd.NewManifest && strings.HasPrefix(b.Etcd.NewManifest, strings.TrimRight(manifest, "\x00")))
}
