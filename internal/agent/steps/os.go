package steps

import (
	"context"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// osIdleFile exists if the last staging found nothing due. The node is then not drained, so what its repositories
// have gained since is left for another time.
const osIdleFile = wire.StateDir + "/os-idle"

// osMaintainer installs packages and reboots. It has no undo.
func (w *Work) osMaintainer() maintainer {
	return maintainer{
		name: "os", wanted: w.job.Maintenance.OS != nil,
		due: w.osDue, stage: w.downloadPackages, prepare: w.prepareOS, steps: w.osSteps, warnings: w.aboutReboot,
	}
}

func (w *Work) osDue(ctx context.Context) ([]job.Chore, error) {
	if w.job.Kind != job.Stage {
		if idle, err := host.Exists(w.host, osIdleFile); idle || err != nil {
			return nil, err
		}
	}
	chores, err := w.packageChores(ctx)
	if err != nil {
		return nil, err
	}
	reboot, err := w.rebootChores(ctx)
	if err != nil {
		return nil, err
	}
	chores = slices.Concat(reboot, chores)
	switch {
	case w.job.Kind != job.Stage || w.job.DryRun:
	case len(chores) == 0:
		err = host.WriteFile(w.host, osIdleFile, 0o600, nil)
	default:
		err = host.Remove(w.host, osIdleFile)
	}
	return chores[:min(len(chores), job.MaxChores)], err
}

// prepareOS finds what would otherwise fail when there is no way back: a lock, a download, or etcd's quorum.
func (w *Work) prepareOS(ctx context.Context, chores []job.Chore) error {
	if err := w.downloadPackages(ctx, chores); err != nil || w.job.Maintenance.OS.Reboot == job.RebootNever {
		return err
	}
	return w.retry(ctx, clusterRetries, func() error { return w.checkEtcdCanSpareNode(ctx) })
}

func (w *Work) osSteps([]job.Chore) []Step {
	steps := []Step{{Name: "BeginPackages", Run: w.needsBackup(w.beginPackages)}}
	if len(w.job.Maintenance.OS.Packages) > 0 {
		steps = append(steps, Step{Name: "InstallPackages", Run: w.installPackages})
	}
	if w.job.Maintenance.OS.Reboot != job.RebootNever {
		steps = append(steps, Step{Name: job.RebootStep, Run: w.reboot}, Step{Name: "VerifyBoot", Run: w.verifyBoot})
	}
	return steps
}

// beginPackages verifies all that the job has done so far, and closes it: from here on neither this job nor the one
// that tries again rolls it back.
func (w *Work) beginPackages(ctx context.Context, b *backup.Backup) error {
	if !b.PackagesBegun || b.Unfinished {
		if err := w.awaitHealth(ctx); err != nil {
			return err
		}
	}
	if err := w.noteKernels(); err != nil {
		return err
	}
	b.Unfinished, b.Upgraded, b.PackagesBegun = false, true, true
	if err := b.Save(w.store); err != nil {
		return err
	}
	w.log.Printf("The node is healthy. From here on, nothing is rolled back")
	return w.amend(func(journal *job.Journal) { journal.Irreversible = true })
}
