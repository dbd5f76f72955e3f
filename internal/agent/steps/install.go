package steps

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/kubelet"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// prepareBinaries verifies the staged binaries and copies each beside the one that it replaces. A full disk
// thus shows before anything has changed, and installing needs no space.
func (w *Work) prepareBinaries(ctx context.Context) error {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	for _, binary := range binaries {
		if destination, ok := installed[binary]; ok {
			if err := w.prepare(binary, destination); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Work) prepare(binary node.Binary, destination string) error {
	want, err := w.stagedChecksum(binary)
	if err != nil {
		return err
	}
	staged, err := w.host.OpenFile(w.stagedPath(binary), os.O_RDONLY, 0)
	if err != nil {
		return errors.Wrapf(err, "%s %s is not staged", binary, w.target)
	}
	defer staged.Close()

	prepared := host.Beside(destination)
	got, err := host.WriteStream(w.host, prepared, 0o700, staged)
	if err != nil {
		return errors.Wrapf(err, "failed to copy the new %s to %s", binary, path.Dir(destination))
	}
	if got != want {
		return cmp.Or(w.verifyStaged(binary), failure.Errorf(job.ChecksumMismatch, "%s changed while it was being copied", w.stagedPath(binary)))
	}
	w.verified[w.stagedPath(binary)] = true
	if err := w.host.CopyAttributes(destination, prepared); err != nil {
		return errors.Wrapf(err, "failed to give the new %s the owner and mode of %s", binary, destination)
	}
	if err := w.host.Sync(prepared); err != nil {
		return err
	}
	w.prepared[binary], err = w.host.Stat(prepared)
	return err
}

// install returns a step that puts prepared binaries in the place of the installed ones.
func (w *Work) install(which ...node.Binary) func(context.Context) error {
	return func(ctx context.Context) error {
		installed, err := w.node.Binaries(ctx)
		if err != nil {
			return err
		}
		for _, binary := range which {
			if destination, ok := installed[binary]; ok {
				if err := w.swap(binary, destination); err != nil {
					return errors.Wrapf(err, "failed to install %s", destination)
				}
			}
		}
		return nil
	}
}

func (w *Work) swap(binary node.Binary, destination string) error {
	// After an interruption the copy may already have been renamed, or lost with the power.
	prepared := host.Beside(destination)
	if !w.isPrepared(binary, prepared) {
		if err := w.prepare(binary, destination); err != nil {
			return err
		}
	}
	// A copy that an interrupted run made afresh may not have got this far.
	if err := w.host.CopyAttributes(destination, prepared); err != nil {
		return err
	}
	w.log.Printf("Installing %s %s as %s", binary, w.target, destination)
	return host.Commit(w.host, prepared, destination)
}

// isPrepared reads the copy only if this run has not made it, since the control plane may be down meanwhile.
func (w *Work) isPrepared(binary node.Binary, prepared string) bool {
	if now, err := w.host.Stat(prepared); err != nil || host.Unchanged(w.prepared[binary], now) {
		return err == nil
	}
	want, err := w.stagedChecksum(binary)
	got, _ := host.Checksum(w.host, prepared)
	return err == nil && got == want
}

func (w *Work) discardPrepared(ctx context.Context) error {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	for _, destination := range installed {
		if err := host.Remove(w.host, host.Beside(destination)); err != nil {
			return err
		}
	}
	return nil
}

// installKubelet waits for the quorum, because from here on a reboot would start the new kubelet, and a kubelet
// of a new minor may restart etcd.
func (w *Work) installKubelet(ctx context.Context) error {
	if err := w.withBackup(w.awaitQuorum)(ctx); err != nil {
		return err
	}
	if err := w.dropRetiredFlag(); err != nil {
		return err
	}
	return w.install(node.Kubelet, node.Kubectl)(ctx)
}

// dropRetiredFlag does what kubeadm 1.35 does at the end of its upgrade. That is too late for OneRestart, and never
// happens to a worker that skips the minor. The backup has the file as it was.
func (w *Work) dropRetiredFlag() error {
	if w.target.Minor() < kubelet.FirstMinorWithoutRetiredFlag {
		return nil
	}
	flags, err := host.ReadFile(w.host, node.KubeadmFlagsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	kept := kubelet.WithoutRetiredFlag(flags)
	if w.target.Minor() == kubelet.FirstMinorWithoutRetiredFlag {
		kept = kubelet.WithAFlag(kept)
	}
	if err != nil || bytes.Equal(kept, flags) {
		return err
	}
	w.log.Printf("Rewriting %s without %s", node.KubeadmFlagsFile, kubelet.RetiredFlag)
	return host.WriteFile(w.host, node.KubeadmFlagsFile, 0o644, kept)
}

func (w *Work) restartKubelet(ctx context.Context) error {
	return failure.Classify(job.Unhealthy, systemd.Restart(ctx, w.host, node.KubeletUnit))
}

// installKubeadm is the first change, so the backup hears of it beforehand.
func (w *Work) installKubeadm(ctx context.Context) error {
	if err := w.withBackup(w.markUnfinished)(ctx); err != nil {
		return err
	}
	return w.install(node.Kubeadm)(ctx)
}
