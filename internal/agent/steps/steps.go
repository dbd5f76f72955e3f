// Package steps is what each kind of job does. The agent may die at any point of a step and run it again, in
// a new process: a step must be idempotent, and may rely on earlier ones only through the disk.
package steps

import (
	"context"
	"iter"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Step is one part of a job.
type Step struct {
	// Name is how journals know the step, across releases.
	Name string
	// Changes is set from the first step on that touches anything that runs.
	Changes bool
	Run     func(context.Context) error
}

// Steps returns the job's steps in order. The last one gathers the Facts. Those that change a node are only known
// once the ones before them have run.
func (w *Work) Steps() iter.Seq[Step] {
	return func(yield func(Step) bool) {
		for _, part := range []func() []Step{w.harmlessSteps, w.changingSteps} {
			for _, step := range part() {
				if !yield(step) {
					return
				}
			}
		}
	}
}

// harmlessSteps of an upgrade are all that can fail with the node as it was.
func (w *Work) harmlessSteps() []Step {
	switch w.job.Kind {
	case job.Stage:
		return w.staging()
	case job.Upgrade:
		return slices.Concat(
			[]Step{
				{Name: "CheckHost", Run: w.checkHost},
				{Name: "PrepareBinaries", Run: w.prepareBinaries},
				{Name: "CheckSettings", Run: w.checkSettings},
				{Name: "Preflight", Run: w.preflight},
				{Name: "CheckLocalChanges", Run: w.recheckLocalChanges},
			},
			w.ifMaintained(Step{Name: "PrepareChores", Run: w.prepareChores}),
			w.onControlPlane(Step{Name: "SnapshotEtcd", Run: w.snapshotEtcd}),
			[]Step{{Name: "Backup", Run: w.takeBackup}},
			w.onControlPlane(Step{Name: "ChooseMethod", Run: w.chooseMethod}),
		)
	case job.Maintain:
		return []Step{
			{Name: "CheckHost", Run: w.checkIdentity},
			{Name: "PrepareChores", Run: w.prepareChores},
			{Name: "Backup", Run: w.takeBackup},
		}
	case job.CleanUp:
		return w.cleanUp()
	case job.Hook:
		return w.hookSteps()
	case job.Inspect:
		return []Step{{Name: "Observe", Run: w.observe}}
	default:
		return nil
	}
}

func (w *Work) changingSteps() []Step {
	switch {
	case w.job.Kind == job.Maintain:
		return w.maintenance()
	case w.job.Kind != job.Upgrade:
		return nil
	case w.method == job.OneRestart:
		return w.amidChores(w.oneRestart())
	default:
		return w.amidChores(w.stock())
	}
}

func (w *Work) onControlPlane(steps ...Step) []Step {
	if w.job.Role != job.ControlPlane {
		return nil
	}
	return steps
}

func changing(steps ...Step) []Step {
	for i := range steps {
		steps[i].Changes = true
	}
	return steps
}
