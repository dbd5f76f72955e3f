package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maintainer is what one kind of maintenance adds to Stage, Upgrade and Maintain jobs. Only due and steps are required.
type maintainer struct {
	// name is how journals and backups know its chores, across releases.
	name string
	// wanted is whether the job asks for it. A Rollback job asks for none.
	wanted bool
	// early puts its steps before those of Kubernetes, and not after them.
	early bool
	// revives lets a Maintain job with its chores begin on a node that cannot use its cluster.
	revives bool

	// due finds what differs on the node, and changes nothing that runs. Without chores, nothing below is called
	// but warnings and tidy.
	due func(context.Context) ([]job.Chore, error)
	// stage downloads and checks in a Stage job, which may be a dry run.
	stage func(context.Context, []job.Chore) error
	// prepare is the last chance to fail with the node as it was.
	prepare func(context.Context, []job.Chore) error
	// files are those that the backup must have.
	files func(context.Context, []job.Chore) ([]backup.File, error)
	// steps change the node. They are the same for the same chores, and named like no others.
	steps func([]job.Chore) []Step
	// undo begins a rollback, and may be repeated. It has only the backup to go by. Any of the files that it leaves
	// changed are restored after it.
	undo func(context.Context, *backup.Backup) error

	// warnings go into the facts of a job that wants it.
	warnings func(context.Context) []job.Warning
	// tidy frees disk space at the end of an Upgrade, a Maintain or a Rollback job.
	tidy func(ctx context.Context, succeeded bool) error
}

// maintainers are in the order of their steps.
func (w *Work) maintainers() []maintainer {
	return []maintainer{
		// Programs are first, since the new Kubernetes may need them.
		w.programMaintainer(),

		// Certificates follow Kubernetes, whose upgrade writes them too.
		w.certificateMaintainer(),

		// Packages are last, since they are never rolled back.
		w.osMaintainer(),
	}
}

func (w *Work) wantedMaintainers() []maintainer {
	return slices.DeleteFunc(w.maintainers(), func(m maintainer) bool { return !m.wanted })
}

// wantsAll reports whether the job asks for each maintainer that has some of the chores.
func (w *Work) wantsAll(chores map[string][]job.Chore) bool {
	return !slices.ContainsFunc(w.maintainers(), func(m maintainer) bool { return !m.wanted && len(chores[m.name]) > 0 })
}

// keepsVersion reports whether the job leaves Kubernetes out.
func (w *Work) keepsVersion() bool { return w.job.Kind == job.Maintain || w.job.KeepsVersion }

func (w *Work) ifMaintained(steps ...Step) []Step {
	if len(w.wantedMaintainers()) == 0 {
		return nil
	}
	return steps
}

// Chores returns those that a job which changes the node has found due, and nil before that.
func (w *Work) Chores() map[string][]job.Chore {
	if w.job.Kind == job.Stage {
		return nil
	}
	return w.chores
}

// findChores goes on after an error, so that all findings come at once.
func (w *Work) findChores(ctx context.Context, then func(maintainer) func(context.Context, []job.Chore) error) (found error) {
	w.chores = map[string][]job.Chore{}
	for _, m := range w.wantedMaintainers() {
		chores, err := m.due(ctx)
		if len(chores) > 0 {
			w.chores[m.name] = chores
			if next := then(m); next != nil && err == nil {
				err = next(ctx, chores)
			}
		}
		found = failure.All(found, err)
	}
	return found
}

func (w *Work) stageChores(ctx context.Context) error {
	return w.findChores(ctx, func(m maintainer) func(context.Context, []job.Chore) error { return m.stage })
}

// prepareChores settles what the job will do. The journal keeps that, since half-way the node no longer shows it.
func (w *Work) prepareChores(ctx context.Context) error {
	if err := w.findChores(ctx, func(m maintainer) func(context.Context, []job.Chore) error { return m.prepare }); err != nil {
		return err
	}
	if !w.keepsVersion() || slices.ContainsFunc(w.maintainers(), func(m maintainer) bool { return m.revives && len(w.chores[m.name]) > 0 }) {
		return nil
	}
	return w.checkAccess(ctx) // The node could not be verified afterwards.
}

func (w *Work) listChores() []job.Chore {
	var disruptive, others []job.Chore
	for _, m := range w.maintainers() {
		for _, chore := range w.chores[m.name] {
			if chore.Disruptive {
				disruptive = append(disruptive, chore)
			} else {
				others = append(others, chore)
			}
		}
	}
	all := slices.Concat(disruptive, others)
	return all[:min(len(all), job.MaxChores)]
}

// describeChores adds to what the backup lists already.
func (w *Work) describeChores(ctx context.Context, b *backup.Backup) error {
	b.Chores = w.chores
	for _, m := range w.maintainers() {
		if m.files == nil || len(w.chores[m.name]) == 0 {
			continue
		}
		files, err := m.files(ctx, w.chores[m.name])
		if err != nil {
			return err
		}
		for _, file := range files {
			if !slices.ContainsFunc(b.Files, func(listed backup.File) bool { return listed.Path == file.Path }) {
				b.Files = append(b.Files, file)
			}
		}
	}
	return nil
}

// extendBackup makes that of an unfinished job cover this one's chores too.
func (w *Work) extendBackup(ctx context.Context, b *backup.Backup) error {
	if len(w.chores) == 0 {
		return nil
	}
	var more backup.Backup
	if err := w.describeChores(ctx, &more); err != nil {
		return err
	}
	if b.Chores == nil {
		b.Chores = map[string][]job.Chore{}
	}
	for name, chores := range more.Chores {
		for _, chore := range chores {
			if !slices.ContainsFunc(b.Chores[name], func(begun job.Chore) bool { return begun.Name == chore.Name }) {
				b.Chores[name] = append(b.Chores[name], chore)
			}
		}
	}
	return b.Extend(w.host, more.Files)
}

func (w *Work) choreSteps() (early, late []Step) {
	for _, m := range w.maintainers() {
		switch chores := w.chores[m.name]; {
		case len(chores) == 0:
		case m.early:
			early = append(early, m.steps(chores)...)
		default:
			late = append(late, m.steps(chores)...)
		}
	}
	return early, late
}

// beginChores tells the backup of the first change beforehand.
func (w *Work) beginChores() []Step {
	return []Step{{Name: "BeginChores", Run: w.needsBackup(w.markUnfinished)}}
}

// maintenance returns the rest of a Maintain job.
func (w *Work) maintenance() []Step {
	verify := []Step{{Name: "Verify", Run: w.verify}}
	if len(w.chores) == 0 {
		return verify
	}
	early, late := w.choreSteps()
	return changing(slices.Concat(w.beginChores(), early, late, verify)...)
}

// amidChores puts the chores around the steps of an upgrade, the last of which verifies the node.
func (w *Work) amidChores(upgrade []Step) []Step {
	early, late := w.choreSteps()
	if len(early) > 0 {
		early = slices.Concat(w.beginChores(), early)
	}
	if len(late) > 0 {
		late = slices.Concat([]Step{{Name: "VerifyKubernetes", Run: w.awaitHealth}}, late)
	}
	last := len(upgrade) - 1
	return changing(slices.Concat(early, upgrade[:last], late, upgrade[last:])...)
}

// undoChores goes on after an error, since a node is better off with every other chore undone.
func (w *Work) undoChores(ctx context.Context, b *backup.Backup) (first error) {
	for _, m := range w.maintainers() {
		if m.undo != nil && len(b.Chores[m.name]) > 0 {
			first = w.quorumFirst(first, m.undo(ctx, b))
		}
	}
	return first
}

func (w *Work) choreWarnings(ctx context.Context) (warnings []job.Warning, _ error) {
	for _, m := range w.wantedMaintainers() {
		if m.warnings != nil {
			warnings = append(warnings, m.warnings(ctx)...)
		}
	}
	return warnings, nil
}

func (w *Work) tidyChores(ctx context.Context, succeeded bool) (first error) {
	for _, m := range w.maintainers() {
		if m.tidy != nil {
			first = cmp.Or(first, m.tidy(ctx, succeeded))
		}
	}
	return first
}
