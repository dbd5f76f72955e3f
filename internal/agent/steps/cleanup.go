package steps

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const kubeadmTimeLayout = "2006-01-02-15-04-05"

// kubeadmLeftover matches the directories that "kubeadm upgrade" makes: a kind, then a time or a random number.
var kubeadmLeftover = regexp.MustCompile(`^kubeadm-(backup-etcd|backup-manifests|kubelet-config|upgraded-manifests)(?:-(\d{4}(?:-\d\d){5})|\d+)$`)

// cleanUp leaves the agent, its journals and the last backup. The boot unit goes at the end of every job.
func (w *Work) cleanUp() []Step {
	return []Step{
		{Name: "CheckIdentity", Run: func(context.Context) error { return w.node.CheckIdentity() }},
		{Name: "RemoveBinaries", Run: w.removeBinaries},
		{Name: "RemoveOldAgents", Run: w.removeOldAgents},
		{Name: "RemoveOldBackups", Run: func(context.Context) error { return w.pruneKubeadmBackups(true) }},
		{Name: "Observe", Run: w.observe},
	}
}

func (w *Work) removeBinaries(ctx context.Context) error {
	if err := w.discardPrepared(ctx); err != nil {
		return err
	}
	if err := w.removeStaged(func(v version.Version) bool { return v.Compare(w.target) <= 0 }); err != nil {
		return err
	}
	if left, err := host.List(w.host, stagedDir); len(left) > 0 || err != nil {
		return err
	}
	return w.host.RemoveAll(stagedDir)
}

func (w *Work) removeStaged(obsolete func(version.Version) bool) error {
	entries, err := host.List(w.host, stagedDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if v, err := version.Parse(entry.Name()); err == nil && obsolete(v) {
			if err := w.remove(stagedDir, entry.Name()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Work) removeOldAgents(context.Context) error {
	self, err := w.host.Executable()
	if err != nil {
		return err
	}
	// The console's link leads to this agent, unless another has been delivered since. It must go on working.
	linked, _ := w.host.Resolve(wire.StateDir + "/inplace-agent")
	entries, err := host.List(w.host, wire.AgentsDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != path.Base(self) && name != path.Base(linked) {
			if err := w.remove(wire.AgentsDir, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// pruneKubeadmBackups may keep the newest of each kind, since not every upgrade makes one of etcd. The copies
// from before the upgrade are the agent's own.
func (w *Work) pruneKubeadmBackups(keepNewest bool) error {
	// What kubeadm calls a rollback of etcd's data only copies its backup into the data directory.
	if b, _ := w.backup(); b != nil && b.Etcd != nil {
		if err := w.pruneLeftovers(b.Etcd.Member.DataDir, false); err != nil {
			return err
		}
	}
	return w.pruneLeftovers(node.KubeadmTempDir, keepNewest)
}

func (w *Work) pruneLeftovers(dir string, keepNewest bool) error {
	entries, err := host.List(w.host, dir)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e fs.FileInfo) bool { return !e.IsDir() || !kubeadmLeftover.MatchString(e.Name()) })
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return madeAt(b).Compare(madeAt(a)) })

	// Upgraded manifests are no backup, but the scratch space of a kubeadm that was interrupted.
	satisfied := map[string]bool{"upgraded-manifests": true}
	for _, entry := range entries {
		content, err := host.List(w.host, path.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		// An attempt that found nothing to do leaves an empty directory, which must not displace a backup.
		if kind := kubeadmLeftover.FindStringSubmatch(entry.Name())[1]; keepNewest && !satisfied[kind] && len(content) > 0 {
			satisfied[kind] = true
		} else if err := w.remove(dir, entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

// sizeOfLeftovers returns what pruning all of them would free.
func (w *Work) sizeOfLeftovers() (total int64, _ error) {
	entries, err := host.List(w.host, node.KubeadmTempDir)
	for _, entry := range entries {
		if entry.IsDir() && kubeadmLeftover.MatchString(entry.Name()) {
			size, err := host.Size(w.host, path.Join(node.KubeadmTempDir, entry.Name()))
			if err != nil {
				return 0, err
			}
			total += size
		}
	}
	return total, err
}

// madeAt prefers the time in a leftover's name, which looking into it or copying it does not change.
func madeAt(leftover fs.FileInfo) time.Time {
	if named, err := time.ParseInLocation(kubeadmTimeLayout, kubeadmLeftover.FindStringSubmatch(leftover.Name())[2], time.Local); err == nil {
		return named
	}
	return leftover.ModTime()
}

func (w *Work) remove(dir, name string) error {
	w.log.Printf("Removing %s", path.Join(dir, name))
	return w.host.RemoveAll(path.Join(dir, name))
}

// Tidy frees disk space at the end of a job, whatever its outcome, and cannot alter that outcome.
func (w *Work) Tidy(ctx context.Context, succeeded bool) {
	// Any job does this, since the one that it has made way for could not.
	if err := host.Remove(w.host, scratchDir); err != nil {
		w.log.Printf("Failed to clean up: %v", err)
	}
	var err error
	switch w.job.Kind {
	case job.Stage:
		if !w.job.DryRun {
			err = w.pruneAfterStage()
		}
	case job.Upgrade, job.Maintain, job.Rollback:
		err = cmp.Or(w.discardPrepared(ctx), backup.Discard(w.host), w.pruneKubeadmBackups(true), w.tidyChores(ctx, succeeded))
		if err == nil && succeeded && w.job.Kind == job.Upgrade {
			err = w.pruneAfterUpgrade()
		}
	case job.Inspect, job.CleanUp, job.Hook:
	}
	if err != nil {
		w.log.Printf("Failed to clean up: %v", err)
	}
}
