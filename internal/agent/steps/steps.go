// Package steps is what each kind of job does. The agent may die at any point of a step and run it again, in
// a new process: a step must be idempotent, and may rely on earlier ones only through the disk.
package steps

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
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

	// target is the version as it was requested, which kubeadm is given and images are tagged with, and reported
	// is what its binaries say of themselves. Both are zero for an Inspect job.
	target, reported version.Version

	deadline time.Time
	facts    *job.Facts

	// suspect is the component that was in trouble when kubeadm last failed.
	suspect *node.Trouble
}

// New prepares a run of a valid job.
func New(h host.Host, j job.Job, jobs store.Store, log *store.Log) *Work {
	w := &Work{
		host: h, job: j, store: jobs, log: log,
		node: node.Node{Host: h, Name: j.NodeName, Role: j.Role},
	}
	if j.Kind != job.Inspect {
		w.target = version.MustParse(j.Version)
		w.reported = version.MustParse(cmp.Or(j.ReportedVersion, j.Version))
	}
	return w
}

// Limit gives the steps that follow so much time. The context ends a step that does not watch the clock.
func (w *Work) Limit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	w.deadline = w.host.Now().Add(timeout)
	return context.WithTimeout(ctx, timeout)
}

// Steps returns the job's steps in order. The last one gathers the Facts.
func (w *Work) Steps() []Step {
	switch w.job.Kind {
	case job.Stage:
		return []Step{
			{Name: "CheckHost", Run: w.checkHost},
			{Name: "Download", Run: w.download},
			{Name: "PullImages", Run: w.pullImages},
			{Name: "Observe", Run: w.observe},
		}
	case job.Upgrade:
		return w.stockUpgrade()
	case job.Rollback:
		return w.RollbackSteps()
	case job.CleanUp:
		return w.cleanUp()
	default:
		return []Step{{Name: "Observe", Run: w.observe}}
	}
}

// stockUpgrade is the procedure that kubeadm documents, with all that can fail harmlessly moved to the front.
func (w *Work) stockUpgrade() []Step {
	onControlPlane := func(steps ...Step) []Step {
		if w.job.Role != job.ControlPlane {
			return nil
		}
		return steps
	}
	return slices.Concat(
		[]Step{
			{Name: "CheckHost", Run: w.checkHost},
			{Name: "PrepareBinaries", Run: w.prepareBinaries},
			{Name: "Preflight", Run: w.preflight},
			{Name: "CheckLocalChanges", Run: w.recheckLocalChanges},
		},
		onControlPlane(Step{Name: "SnapshotEtcd", Run: w.snapshotEtcd}),
		[]Step{
			{Name: "Backup", Run: w.takeBackup},
			{Name: "InstallKubeadm", Changes: true, Run: w.installKubeadm},
		},
		onControlPlane(
			Step{Name: "TryEtcd", Changes: true, Run: w.withBackup(w.tryEtcd)},
			Step{Name: "ServeEtcd", Changes: true, Run: w.withBackup(w.serveEtcd)},
		),
		[]Step{{Name: "RunKubeadm", Changes: true, Run: w.runKubeadm}},
		onControlPlane(Step{Name: "RestartStaticPods", Changes: true, Run: w.withBackup(w.restartStaticPods)}),
		[]Step{
			{Name: "InstallKubelet", Changes: true, Run: w.installKubelet},
			{Name: "RestartKubelet", Changes: true, Run: w.restartKubelet},
			{Name: "Verify", Changes: true, Run: w.verify},
		},
	)
}

// Facts returns what the last step observed, and nil before that.
func (w *Work) Facts() *job.Facts { return w.facts }

// Tidy frees disk space at the end of a job, whatever its outcome, and cannot alter that outcome.
func (w *Work) Tidy(ctx context.Context, succeeded bool) {
	var err error
	switch w.job.Kind {
	case job.Stage:
		err = w.pruneAfterStage()
	case job.Upgrade, job.Rollback:
		err = cmp.Or(w.discardPrepared(ctx), backup.Discard(w.host), w.pruneKubeadmBackups(true))
		if err == nil && succeeded && w.job.Kind == job.Upgrade {
			err = w.pruneAfterUpgrade()
		}
	case job.Inspect, job.CleanUp:
	}
	if err != nil {
		w.log.Printf("Failed to clean up: %v", err)
	}
}
