package steps

import (
	"cmp"
	"context"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/drift"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/render"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// recheckLocalChanges finds those that were made since staging, which may be days ago.
func (w *Work) recheckLocalChanges(ctx context.Context) error {
	warnings, err := w.checkLocalChanges(ctx)
	w.survey.warnings = append(w.survey.warnings, warnings...)
	return err
}

// checkLocalChanges fails if kubeadm would overwrite what somebody has set by hand, unless the job allows that.
func (w *Work) checkLocalChanges(ctx context.Context) ([]job.Warning, error) {
	// What an upgrade of ours has left half done is nobody's setting.
	if w.unfinishedBackup() != nil {
		return nil, nil
	}
	if w.checkPatches() != nil {
		return nil, nil //nolint:nilerr // That is a finding of its own, and kubeadm cannot tell without them.
	}
	// The installed kubeadm needs the Node's settings, which a rollback without the cluster could not put back.
	if b, _ := backup.Open(w.host); b != nil && b.RolledBack {
		if !w.job.DryRun {
			if err := w.restoreSettings(ctx, "the Node", b.NodeSettings); err != nil {
				return nil, err
			}
		} else if present, err := w.node.Read(ctx, b.NodeSettings); err != nil || len(present) < len(b.NodeSettings) {
			return w.judgeLocalChanges(nil, cmp.Or(err, errors.New("a dry run cannot look for them while the Node lacks the annotation that a rollback could not put back")))
		}
	}
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return nil, err
	}
	var (
		lost  []string
		doubt error
	)
	err = w.retry(ctx, clusterRetries, func() (err error) {
		if lost, err = drift.Find(ctx, w.installedKubeadm(installed)); errors.Is(err, drift.ErrCannotCompare) {
			doubt, err = err, nil
		}
		return err
	})

	if err != nil && !w.job.Kubeadm.OverwriteLocalChanges {
		return nil, failure.Classify(job.LocalChanges, errors.Wrap(err, "failed to look for settings that were changed by hand"))
	}
	return w.judgeLocalChanges(lost, cmp.Or(err, doubt))
}

func (w *Work) judgeLocalChanges(lost []string, doubt error) ([]job.Warning, error) {
	losses := "the upgrade would undo what was set by hand: " + strings.Join(lost, "; ")
	switch {
	case doubt != nil:
		return []job.Warning{{Check: job.LocalChanges, Message: "settings that were changed by hand may be lost: " + failure.Of(doubt).Message}}, nil
	case len(lost) == 0:
		return nil, nil
	case w.job.Kubeadm.OverwriteLocalChanges:
		return []job.Warning{{Check: job.LocalChanges, Message: failure.Of(errors.New(losses)).Message}}, nil
	default:
		return nil, failure.Errorf(job.LocalChanges, "%s", losses)
	}
}

func (w *Work) installedKubeadm(installed map[node.Binary]string) render.Kubeadm {
	return render.Kubeadm{Node: w.node, Program: installed[node.Kubeadm], PatchesDirectory: w.job.Kubeadm.PatchesDirectory, Memory: w.rendered}
}
