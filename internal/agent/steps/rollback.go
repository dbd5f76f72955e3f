package steps

import (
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

	// settingsPatience is how long a rollback waits for the cluster, without which it has to work too.
	settingsPatience = time.Minute
	// credentialsMargin is how long old certificates must still be valid to replace newer ones that work.
	credentialsMargin = 30 * 24 * time.Hour
)

// RollbackSteps return the node to its backup.
func (w *Work) RollbackSteps() []Step {
	step := func(name string, run func(context.Context, *backup.Backup) error) Step {
		return Step{Name: name, Changes: true, Run: func(ctx context.Context) error {
			b, err := w.backup()
			if b == nil && err == nil {
				err = errors.Errorf("the node has no backup from before its upgrade to %s", w.target)
			}
			if err != nil {
				return err
			}
			return run(ctx, b)
		}}
	}
	return []Step{step("RollbackFiles", w.rollbackFiles), step("RollbackVerify", w.verifyRollback)}
}

// rollbackFiles is one step, because a reboot starts the kubelet that it has stopped.
func (w *Work) rollbackFiles(ctx context.Context, b *backup.Backup) (err error) {
	for _, file := range b.Files {
		if file.Changed(w.host) {
			if err := file.Verify(w.host); err != nil {
				return err
			}
		}
	}
	// The step must not depend on a disk that may be what has failed the upgrade.
	if err := w.markUnfinished(ctx, b); err != nil {
		w.log.Printf("Going on, though %v", err)
	}

	// However this ends, no node is left without its kubelet.
	defer func() {
		ctx := context.WithoutCancel(ctx)
		if !w.kubeletRuns(ctx, b) {
			w.log.Printf("Starting the kubelet")
			if started := systemd.Restart(ctx, w.host, node.KubeletUnit); err == nil {
				err = started
			}
		}
	}()
	if err := w.chooseEtcd(ctx, b); err != nil {
		return err
	}
	files := w.filesToRestore(b)
	if w.restartsEtcd(ctx, b, files) {
		if err := w.awaitQuorum(ctx, b); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(files, concernsKubelet) {
		if err := systemd.Stop(ctx, w.host, node.KubeletUnit); err != nil {
			return err
		}
	}
	if err := w.rollbackEtcd(ctx, b); err != nil {
		return err
	}
	for _, file := range w.filesToRestore(b) {
		if err := w.restore(ctx, file); err != nil {
			return err
		}
	}
	return w.syncFiles(ctx, b)
}

func concernsKubelet(file backup.File) bool {
	return file.Kind != backup.Binary || file.Name == string(node.Kubelet)
}

// kubeletRuns reports whether the kubelet's process is of the backup's version.
func (w *Work) kubeletRuns(ctx context.Context, b *backup.Backup) bool {
	running, err := w.node.RunningKubelet(ctx)
	return err == nil && running.String() == b.Kubelet
}

// restartsEtcd counts on any other kubelet than the running one to restart the static pods.
func (w *Work) restartsEtcd(ctx context.Context, b *backup.Backup, files []backup.File) bool {
	running, err := w.node.RunningKubelet(ctx)
	return (err == nil && running.String() != b.Kubelet) || slices.ContainsFunc(files, func(f backup.File) bool { return f.Name == node.Etcd })
}

func (w *Work) filesToRestore(b *backup.Backup) []backup.File {
	// Months may have passed since an upgrade that worked.
	outdated := b.Authority.Changed(w.host) || (!b.CredentialsExpire.IsZero() && b.CredentialsExpire.Before(w.host.Now().Add(credentialsMargin)))
	return slices.DeleteFunc(slices.Clone(b.Files), func(file backup.File) bool {
		return (file.Kind == backup.Credential && b.Upgraded && outdated) || (file.Name == node.Etcd && keepsEtcd(b)) || !file.Changed(w.host)
	})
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
	if err := w.awaitHealthy(ctx, node.Wanted{Kubelet: kubelet, StaticPods: b.StaticPods, Alone: true}); err != nil {
		return err
	}
	var warnings []job.Warning
	if keepsEtcd(b) {
		warnings = append(warnings, job.Warning{Check: job.EtcdKept, Message: "etcd stays at its new version, since its cluster has left " +
			b.Etcd.From.String() + " for good. The old API server works with it."})
	}
	if err := w.restoreSettings(ctx, b); err != nil {
		warnings = append(warnings, job.Warning{Check: job.ClusterNotRestored, Message: "kubeadm's ConfigMaps, kube-proxy and CoreDNS may be at " +
			b.Target + " (" + failure.Of(err).Message + "). Upgrade the node again before another one joins."})
	}
	for _, warning := range warnings {
		w.log.Printf("%s", warning.Message)
	}

	b.Unfinished, b.RolledBack = false, true
	if err := b.Save(w.store); err != nil {
		w.log.Printf("Going on, though %v", err)
	}
	if err := w.await(ctx, func() (err error) { w.facts, err = w.node.Facts(ctx); return err }); err != nil {
		return err
	}
	w.facts.RolledBackFrom, w.facts.Warnings = b.Target, warnings
	return nil
}

// restoreSettings undoes what kubeadm has done to the cluster. After a success other nodes may depend on that.
func (w *Work) restoreSettings(ctx context.Context, b *backup.Backup) error {
	if b.Upgraded && len(b.Settings) > 0 {
		return errors.New("the upgrade had succeeded, and other nodes may depend on them")
	}
	w.deadline = w.host.Now().Add(settingsPatience)
	for _, setting := range b.Settings {
		err := w.await(ctx, func() error {
			restored, err := w.node.Restore(ctx, setting)
			if restored && err == nil {
				w.log.Printf("Restored %s", setting.Object)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
