// Package steps is what each kind of job does. The agent may die at any point of a step and run it again, in
// a new process: a step must be idempotent, and may rely on earlier ones only through the disk.
package steps

import (
	"cmp"
	"context"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/render"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Step is one part of a job.
type Step struct {
	// Name is how journals know the step, across releases.
	Name string
	// Changes is set from the first step on that touches anything that runs.
	Changes bool
	Run     func(context.Context) error
}

// Work is one run of a job on a node.
type Work struct {
	host  host.Host
	node  node.Node
	job   job.Job
	store store.Store
	log   *store.Log
	// amend writes the journal in the middle of a step.
	amend func(edit func(*job.Journal)) error

	// target is the version as it was requested, which kubeadm is given and images are tagged with, and reported
	// is what its binaries say of themselves. Both are zero for an Inspect job.
	target, reported version.Version

	deadline time.Time
	facts    *job.Facts

	// method is empty until it has been chosen, and on a worker. fallback says why it is not the one wanted.
	method   job.Method
	fallback []job.Warning

	// chores are those found due, by the name of their upkeep.
	chores map[string][]job.Chore
	// boot is nil until the job has decided to reboot.
	boot *job.Boot

	survey survey
	output []string

	// What follows only saves time, so a job that is resumed does without.

	// images are those of the control plane, by version.
	images             map[string][]string
	verified           map[string]bool
	rendered           *render.Memory
	prepared           map[node.Binary]fs.FileInfo
	manifests          map[string]string
	kubeletStartedWith map[string]string
	steady             steadiness

	// suspect is the component that was in trouble when kubeadm last failed.
	suspect *node.Trouble
}

// New prepares a run of a valid job, which may have chosen its method and its chores in an earlier one.
func New(h host.Host, j job.Job, earlier job.Journal, jobs store.Store, log *store.Log, amend func(edit func(*job.Journal)) error) *Work {
	w := &Work{
		host: h, job: j, method: earlier.Method, chores: earlier.Chores, boot: earlier.Boot, store: jobs, log: log, amend: amend,
		node:     node.Node{Host: h, Name: j.NodeName, Role: j.Role, Versions: &node.Versions{}},
		prepared: map[node.Binary]fs.FileInfo{},
		images:   map[string][]string{},
		verified: map[string]bool{},
		rendered: &render.Memory{},
	}
	if j.Kind != job.Inspect {
		w.aim()
	}
	return w
}

func (w *Work) aim() {
	w.target = version.MustParse(w.job.Version)
	w.reported = version.MustParse(cmp.Or(w.job.ReportedVersion, w.job.Version))
}

// hops returns the work itself, and then a copy of it for each later hop.
func (w *Work) hops() []*Work {
	hops := []*Work{w}
	for _, later := range w.job.Later {
		hop := *w
		hop.job = w.job.At(later)
		hop.aim()
		hops = append(hops, &hop)
	}
	return hops
}

// Limit gives the steps that follow so much time. The context ends a step that does not watch the clock.
func (w *Work) Limit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	w.deadline = w.host.Now().Add(timeout)
	return context.WithTimeout(ctx, timeout)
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

// stock is the procedure that kubeadm documents.
func (w *Work) stock() []Step {
	return changing(slices.Concat(
		[]Step{{Name: "InstallKubeadm", Run: w.installKubeadm}},
		w.onControlPlane(
			Step{Name: "TryEtcd", Run: w.withBackup(w.tryEtcd)},
			Step{Name: "ServeEtcd", Run: w.withBackup(w.serveEtcd)},
		),
		[]Step{{Name: "RunKubeadm", Run: w.runKubeadm}},
		w.onControlPlane(Step{Name: "RestartStaticPods", Run: w.withBackup(w.restartStaticPods)}),
		[]Step{
			{Name: "InstallKubelet", Run: w.installKubelet},
			{Name: "RestartKubelet", Run: w.restartKubelet},
			{Name: "Verify", Run: w.verify},
		},
	)...)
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

// Method returns the one chosen for a control-plane node, and "" before that.
func (w *Work) Method() job.Method { return w.method }

// Facts returns what the last step observed, and nil before that.
func (w *Work) Facts() *job.Facts { return w.facts }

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
