package steps

import (
	"cmp"
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	// RollbackTimeout bounds a rollback. It outlasts the kubelet's longest pause between two starts of a container.
	RollbackTimeout = 10 * time.Minute

	// credentialsMargin is how long old certificates must still be valid to replace newer ones that work.
	credentialsMargin = 30 * 24 * time.Hour
)

// RollbackSteps return the node to its backup.
func (w *Work) RollbackSteps() []Step {
	return changing(
		Step{Name: "RollbackFiles", Run: w.needsBackup(w.rollbackFiles)},
		Step{Name: "RollbackVerify", Run: w.needsBackup(w.verifyRollback)},
	)
}

// rollbackFiles is one step, because a reboot starts the kubelet that it has stopped.
func (w *Work) rollbackFiles(ctx context.Context, b *backup.Backup) error {
	if !b.Unfinished {
		if err := w.checkWayBack(ctx, b); err != nil {
			return err
		}
	}
	// The step must not depend on a disk that may be what has failed the upgrade.
	w.despite(w.markUnfinished(ctx, b))
	// The chores go first, since the rest needs a container runtime.
	return w.quorumFirst(w.undoChores(ctx, b), w.rollbackKubernetes(ctx, b))
}

// quorumFirst returns the first error, unless one says that etcd cannot spare its member: only for that is a rollback
// tried again.
func (w *Work) quorumFirst(errs ...error) error {
	for i, err := range errs {
		if err != nil && failure.Of(err).Reason == job.EtcdQuorumAtRisk {
			w.despite(cmp.Or(errs[:i]...))
			return err
		}
	}
	return cmp.Or(errs...)
}

func (w *Work) rollbackKubernetes(ctx context.Context, b *backup.Backup) error {
	w.despite(w.mendKeyPairs(ctx, b)) // They are tried again with the other files.
	// What would restart etcd waits for its quorum. The rest does not, since it may be what has broken the node.
	risk := w.awaitFor(ctx, clusterPatience, func() error { return w.chooseEtcd(ctx, b) })
	files := w.filesToRestore(b)
	running, err := w.node.RunningKubelet(ctx)
	restartsEtcd := func(file backup.File) bool {
		return file.Name == node.Etcd || (file.Name == string(node.Kubelet) && err == nil && running.String() != b.Kubelet)
	}
	if risk == nil && (slices.ContainsFunc(files, restartsEtcd) || (keepsEtcd(b) && w.lacksNewEtcdManifest(b))) {
		risk = w.awaitFor(ctx, clusterPatience, func() error { return w.checkQuorum(ctx, b) })
	}
	if risk != nil {
		return w.quorumFirst(w.restoreFiles(ctx, b, slices.DeleteFunc(files, restartsEtcd)), w.startKubelet(ctx, ""), risk)
	}

	// However this ends, no node is left without its kubelet.
	if err := w.rollbackEtcd(ctx, b); err != nil {
		return cmp.Or(err, w.startKubelet(ctx, ""))
	}
	return cmp.Or(w.restoreFiles(ctx, b, w.filesToRestore(b)), w.startKubelet(ctx, b.Kubelet))
}

// checkWayBack keeps a node that works from being taken half-way, or somewhere that it has long left behind.
func (w *Work) checkWayBack(ctx context.Context, b *backup.Backup) error {
	if v, err := w.installedKubelet(ctx); b.Maintenance && err == nil && v.String() != b.Kubelet {
		return errors.Errorf("the kubelet is %s, so the node has moved on since its maintenance at %s, and the backup is too old", v, b.Kubelet)
	}
	for _, file := range b.Files {
		if !file.Changed(w.host) {
			continue
		}
		if err := file.Verify(w.host); err != nil {
			return err
		}
		if file.Kind == backup.Binary {
			if v, err := w.node.Version(ctx, node.Binary(file.Name), file.Path); err == nil && v.Minor() > w.target.Minor() {
				return errors.Errorf("%s is %s, so the node has moved on since its upgrade to %s, and the backup is too old", file.Path, v, w.target)
			}
		}
	}
	return nil
}

// restoreFiles goes on after an error, since a node is better off with every other file. It may stop the kubelet.
func (w *Work) restoreFiles(ctx context.Context, b *backup.Backup, files []backup.File) (first error) {
	if slices.ContainsFunc(files, func(file backup.File) bool { return file.Kind != backup.Binary || file.Name == string(node.Kubelet) }) {
		first = systemd.Stop(ctx, w.host, node.KubeletUnit)
	}
	// A kubelet ends a container whose manifest went while it was stopped only once it reaches an API server, whose
	// start that very container may prevent.
	for _, file := range slices.Backward(files) {
		if file.Kind == backup.Manifest {
			w.despite(w.stopContainers(ctx, b, file.Name, w.graceOf(file.Name)))
		}
	}
	for _, file := range files {
		first = cmp.Or(first, w.restore(ctx, file))
	}
	return cmp.Or(first, w.syncFiles(ctx, b))
}

// startKubelet sees to it that one runs, and of that version if there is one.
func (w *Work) startKubelet(ctx context.Context, version string) error {
	ctx = context.WithoutCancel(ctx)
	if running, err := w.node.RunningKubelet(ctx); err == nil && (version == "" || running.String() == version) {
		return nil
	}
	w.log.Printf("Starting the kubelet")
	return systemd.Restart(ctx, w.host, node.KubeletUnit)
}

func (w *Work) filesToRestore(b *backup.Backup) []backup.File {
	return slices.DeleteFunc(slices.Clone(b.Files), func(file backup.File) bool { return w.stays(b, file) })
}

// stays reports whether a file is better left as it is than restored.
func (w *Work) stays(b *backup.Backup, file backup.File) bool {
	return (file.Kind == backup.Credential && b.Upgraded && w.hasOutdatedCredentials(b)) || (file.Name == node.Etcd && keepsEtcd(b)) ||
		(b.ProvenContainerd != "" && isOfContainerd(file)) || standsInForNode(file) || !file.Changed(w.host) || w.outlivesBackup(b, file)
}

// hasOutdatedCredentials allows for the months that may have passed since an upgrade that worked.
func (w *Work) hasOutdatedCredentials(b *backup.Backup) bool {
	return b.Authority.Changed(w.host) || (!b.CredentialsExpire.IsZero() && b.CredentialsExpire.Before(w.host.Now().Add(credentialsMargin)))
}

// restore makes room if it has to, with what can be had again.
func (w *Work) restore(ctx context.Context, file backup.File) error {
	w.log.Printf("Restoring %s", file.Path)
	err := file.Restore(w.host)
	if errors.Is(err, syscall.ENOSPC) {
		w.log.Printf("Making room, because %v", err)
		_ = w.discardPrepared(ctx) // Whatever fails here shows in the second attempt.
		_ = host.Remove(w.host, stagedDir)
		_ = w.pruneKubeadmBackups(false)
		err = file.Restore(w.host)
	}
	return err
}

// verifyRollback holds the old version to what verify asks of the new one, except that it does without a cluster.
func (w *Work) verifyRollback(ctx context.Context, b *backup.Backup) error {
	kubelet, err := version.Parse(b.Kubelet)
	if err != nil {
		return errors.Wrap(err, "the backup is damaged")
	}
	if err := w.await(ctx, w.steadilyHealthy(ctx, node.Wanted{Kubelet: kubelet, StaticPods: b.StaticPods, Alone: true})); err != nil {
		return failure.Classify(job.Unhealthy, err)
	}
	warnings := w.aboutKeptContainerd(b)
	if _, isNew := w.etcdManifest(b); isNew {
		warnings = append(warnings, job.Warning{Check: job.EtcdKept, Message: "etcd stays at its new version, since its cluster has left " +
			b.Etcd.From.String() + " for good. The old API server works with it."})
	}
	if b.PackagesBegun {
		warnings = append(warnings, job.Warning{Check: job.PackagesKept, Message: "the packages that job " + b.JobID + " has installed stay. Use apt or dnf to go back."})
	}
	if err := w.restoreCluster(ctx, b); err != nil {
		warnings = append(warnings, job.Warning{Check: job.ClusterNotRestored, Message: "what kubeadm " + b.Target + " wrote to the cluster stays there (" +
			failure.Of(err).Message + "). Upgrade the node again before another one joins."})
	}
	for _, warning := range warnings {
		w.log.Printf("%s", warning.Message)
	}

	b.Unfinished, b.RolledBack = false, true
	w.despite(b.Save(w.store))
	if err := w.await(ctx, func() (err error) { w.facts, err = w.node.Facts(ctx); return err }); err != nil {
		return err
	}
	w.facts.RolledBackFrom, w.facts.Warnings = b.Target, warnings
	return nil
}
