package steps

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"path"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/render"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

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

	// chores are those found due, by the name of their maintainer.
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

// Method returns the one chosen for a control-plane node, and "" before that.
func (w *Work) Method() job.Method { return w.method }

// Facts returns what the last step observed, and nil before that.
func (w *Work) Facts() *job.Facts { return w.facts }

// writeScratch returns the path of a file that lasts until the end of the job, unless the power fails.
func (w *Work) writeScratch(name string, content []byte) (string, error) {
	if err := w.host.MkdirAll(scratchDir); err != nil {
		return "", err
	}
	file := path.Join(scratchDir, name)
	_, err := host.WriteStream(w.host, file, 0o600, bytes.NewReader(content))
	return file, err
}
