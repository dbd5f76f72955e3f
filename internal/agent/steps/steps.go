// Package steps is what each kind of job does. The agent may die at any point of a step and run it again, in
// a new process: a step must be idempotent, and may rely on earlier ones only through the disk.
package steps

import (
	"cmp"
	"context"
	"time"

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
	// Changes is whether the step touches anything that runs.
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
}

// New prepares a run of a valid job.
func New(h host.Host, j job.Job, jobs store.Store, log *store.Log) *Work {
	w := &Work{
		host: h, job: j, store: jobs, log: log,
		node:     node.Node{Host: h, Name: j.NodeName, Role: j.Role},
		deadline: h.Now().Add(time.Duration(j.TimeoutSeconds) * time.Second),
	}
	if j.Kind != job.Inspect {
		w.target = version.MustParse(j.Version)
		w.reported = version.MustParse(cmp.Or(j.ReportedVersion, j.Version))
	}
	return w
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
	case job.CleanUp:
		return w.cleanUp()
	default:
		return []Step{{Name: "Observe", Run: w.observe}}
	}
}

// stockUpgrade is the procedure that kubeadm documents, with all that can fail harmlessly moved to the front.
func (w *Work) stockUpgrade() []Step {
	return []Step{
		{Name: "CheckHost", Run: w.checkHost},
		{Name: "PrepareBinaries", Run: w.prepareBinaries},
		{Name: "Preflight", Run: w.preflight},
		{Name: "InstallKubeadm", Changes: true, Run: w.install(node.Kubeadm)},
		{Name: "RunKubeadm", Changes: true, Run: w.runKubeadm},
		{Name: "InstallKubelet", Changes: true, Run: w.install(node.Kubelet, node.Kubectl)},
		{Name: "RestartKubelet", Changes: true, Run: w.restartKubelet},
		{Name: "Verify", Run: w.verify},
	}
}

// Facts returns what the last step observed, and nil before that.
func (w *Work) Facts() *job.Facts { return w.facts }

// Tidy frees disk space at the end of a job, whatever its outcome, and cannot alter that outcome.
func (w *Work) Tidy(ctx context.Context) {
	var err error
	switch w.job.Kind {
	case job.Stage:
		err = w.pruneAfterStage()
	case job.Upgrade:
		if err = w.discardPrepared(ctx); err == nil && w.facts != nil {
			err = w.pruneAfterUpgrade()
		}
	case job.Inspect, job.CleanUp:
	}
	if err != nil {
		w.log.Printf("Failed to clean up: %v", err)
	}
}
