package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/packages"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const lockPoll = 5 * time.Second

// finishChore stands for all that is due on a node whose dpkg was interrupted, which resolves nothing until then.
var finishChore = job.Chore{Name: "dpkg", From: "interrupted", To: "finished", Disruptive: true}

// programPackages are the names under which distributions have the programs that a catalog may list.
var programPackages = map[job.ProgramName][]string{
	job.Containerd: {"containerd", "containerd.io"},
	job.Runc:       {"runc"},
	job.Crictl:     {"cri-tools"},
	job.CNIPlugins: {"kubernetes-cni", "containernetworking-plugins"},
}

func (w *Work) packageChores(ctx context.Context) (chores []job.Chore, _ error) {
	err := w.withPackages(ctx, func(manager packages.Manager, wanted []string) error {
		chores = nil
		if w.job.Kind == job.Stage && !w.job.DryRun {
			if err := manager.Refresh(ctx); err != nil {
				return err
			}
		}
		if interrupted, err := manager.Interrupted(ctx); interrupted || err != nil {
			chores = []job.Chore{finishChore}
			return err
		}
		changes, err := w.resolve(ctx, manager, wanted)
		if err != nil && w.job.DryRun && failure.Of(err).Reason != job.PackagesRefused {
			w.warn(failure.Classify(job.PackagesFailed, errors.Wrap(err, "by the node's lists of packages, which a dry run does not refresh")))
			return nil
		}
		for _, change := range changes {
			chores = append(chores, job.Chore{Name: change.Name, From: change.From, To: change.To, Disruptive: true})
		}
		return err
	})
	return chores, err
}

func (w *Work) downloadPackages(ctx context.Context, chores []job.Chore) error {
	if w.job.DryRun {
		return nil
	}
	return w.withPackages(ctx, func(manager packages.Manager, wanted []string) error {
		if slices.Contains(chores, finishChore) {
			return nil
		}
		return manager.Download(ctx, wanted)
	})
}

// installPackages resolves anew, since the node may have refreshed its lists or been interrupted.
func (w *Work) installPackages(ctx context.Context) error {
	return w.withPackages(ctx, func(manager packages.Manager, wanted []string) error {
		if err := w.finishInterrupted(ctx, manager); err != nil {
			return err
		}
		return w.installResolved(ctx, manager, wanted)
	})
}

func (w *Work) finishInterrupted(ctx context.Context, manager packages.Manager) error {
	if interrupted, err := manager.Interrupted(ctx); !interrupted {
		return err
	}
	w.log.Printf("Finishing an installation that was interrupted")
	err := manager.Finish(ctx)
	if err == nil || errors.As(err, new(packages.LockedError)) {
		return err
	}
	// It may have stopped before all that it needs was unpacked.
	w.despite(err)
	if err := w.installResolved(ctx, manager, nil); err != nil {
		return err
	}
	if still, doubt := manager.Interrupted(ctx); !still {
		return doubt
	}
	return err
}

func (w *Work) installResolved(ctx context.Context, manager packages.Manager, wanted []string) error {
	changes, err := w.resolve(ctx, manager, wanted)
	if err != nil || len(changes) == 0 {
		return err
	}
	for _, change := range changes {
		w.log.Printf("Installing %s %s", change.Name, change.To)
	}
	return manager.Install(ctx, wanted)
}

// resolve refuses a transaction that would take something from the node, or undo the agent's own work.
func (w *Work) resolve(ctx context.Context, manager packages.Manager, wanted []string) ([]packages.Change, error) {
	t, err := manager.Resolve(ctx, wanted)
	if err != nil {
		return nil, err
	}
	if len(t.Removals) > 0 {
		return nil, failure.Finding(job.PackagesRefused, "the packages would remove "+strings.Join(t.Removals, ", "),
			"Remove that by hand if it may go, or change os.packages in the ReleaseCatalog.")
	}
	protected, err := w.protectedPackages(ctx)
	for _, change := range t.Changes {
		if slices.Contains(protected, change.Name) {
			return nil, failure.Finding(job.PackagesRefused,
				fmt.Sprintf("the packages would install %s %s over a program whose version the release decides", change.Name, change.To),
				"Take that package, or the one that needs it, out of os.packages in the ReleaseCatalog.")
		}
	}
	return t.Changes, err
}

// protectedPackages own the files that the agent installs, or would own them.
func (w *Work) protectedPackages(ctx context.Context) ([]string, error) {
	names := []string{"kubelet", "kubeadm", "kubectl"}
	owners, err := w.owners(ctx)
	for _, program := range w.job.Maintenance.Programs {
		names = append(names, programPackages[program.Name]...)
		if file, err := w.host.LookPath(string(program.Name)); err == nil {
			if owner, owned := packages.Owner(ctx, w.host, file); owned {
				owners = append(owners, owner)
			}
		}
	}
	for _, owner := range owners {
		name, _, _ := strings.Cut(owner.Name, ":") // dpkg may add an architecture.
		names = append(names, name)
	}
	return names, err
}

// withPackages does nothing for a job without packages.
func (w *Work) withPackages(ctx context.Context, use func(manager packages.Manager, wanted []string) error) error {
	wanted := w.job.Maintenance.OS.Packages
	if len(wanted) == 0 {
		return nil
	}
	manager, err := packages.Find(w.host)
	if err != nil {
		return failure.Finding(job.PackagesFailed, err.Error(), "Give its Cluster a ReleaseCatalog without os.packages.")
	}
	return w.whenUnlocked(ctx, func() error { return use(manager, wanted) })
}

// whenUnlocked tells the journal and tries again while another process has the package manager, or an installation
// of an earlier agent goes on.
func (w *Work) whenUnlocked(ctx context.Context, attempt func() error) error {
	var told string
	tell := func(waiting string) {
		if waiting != told {
			told = waiting
			w.log.Printf("%s", cmp.Or(waiting, "No longer waiting for the package manager"))
			w.despite(w.amend(func(journal *job.Journal) { journal.Waiting = waiting }))
		}
	}
	defer tell("")
	for {
		var locked packages.LockedError
		err := packages.CheckIdle(ctx, w.host)
		if err == nil {
			err = attempt()
		}
		if !errors.As(err, &locked) {
			return failure.Classify(job.PackagesFailed, err)
		}
		waiting := failure.Of(errors.Wrap(locked, "the package manager is locked")).Message
		tell(waiting)
		if w.host.Now().Add(lockPoll).After(w.deadline) || w.host.Sleep(ctx, lockPoll) != nil {
			return failure.Finding(job.PackagesLocked, waiting, "Let that process end, or end it.")
		}
	}
}
