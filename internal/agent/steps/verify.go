package steps

import (
	"context"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// steadyFor is how long the same processes must stay healthy. It catches one that dies right after starting.
// The restart of the static pods is not waited out, but observed: see node.CheckHealth.
const steadyFor = 3 * time.Second

// verify waits until the node is seen running the new version, and gathers the facts.
func (w *Work) verify(ctx context.Context) error {
	if err := w.awaitHealth(ctx); err != nil {
		return err
	}
	b, err := w.backup()
	if err != nil {
		return err
	}
	if err := w.await(ctx, func() error { return w.gatherFacts(ctx) }); err != nil || b == nil {
		return err
	}
	b.Unfinished, b.Upgraded = false, true
	return b.Save(w.store)
}

// awaitHealth waits until the node is steadily healthy at the job's version, or at the one that it keeps.
func (w *Work) awaitHealth(ctx context.Context) error {
	if r := w.lastRenewal(); r.JobID == w.job.ID && len(r.Awaits) > 0 {
		return nil // It cannot be before its peers have had their turn.
	}
	b, err := w.backup()
	if err != nil {
		return err
	}
	want := w.wanted(b)
	if w.keepsVersion() {
		want.Images = version.Version{}
		want.Kubelet, err = w.installedKubelet(ctx)
	} else {
		err = w.checkInstalled(ctx)
	}
	if err != nil {
		return err
	}
	return failure.Classify(job.Unhealthy, w.await(ctx, w.unlessCrashing(ctx, w.steadilyHealthy(ctx, want))))
}

func (w *Work) installedKubelet(ctx context.Context) (version.Version, error) {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return version.Version{}, err
	}
	return w.node.Version(ctx, node.Kubelet, installed[node.Kubelet])
}

func (w *Work) wanted(b *backup.Backup) node.Wanted {
	want := node.Wanted{Kubelet: w.reported, Images: w.target}
	if b != nil {
		want.StaticPods = b.StaticPods
	}
	return want
}

func (w *Work) checkInstalled(ctx context.Context) error {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	for binary, file := range installed {
		if err := w.checkReported(ctx, binary, file, file); err != nil {
			return err
		}
	}
	return nil
}

// steadiness is since when the same processes have been found healthy whenever they were checked.
type steadiness struct {
	of    node.Incarnation
	since time.Time
}

// healthyFor fails unless the node runs what is wanted.
func (w *Work) healthyFor(ctx context.Context, want node.Wanted) (time.Duration, error) {
	current, err := w.node.CheckHealth(ctx, want)
	if err != nil {
		w.steady = steadiness{}
		return 0, err
	}
	if current != w.steady.of {
		w.steady = steadiness{current, w.host.Now()}
	}
	return w.host.Now().Sub(w.steady.since), nil
}

// steadilyHealthy returns a check that passes once the node has run what is wanted for a while.
func (w *Work) steadilyHealthy(ctx context.Context, want node.Wanted) func() error {
	return func() error {
		healthy, err := w.healthyFor(ctx, want)
		if err == nil && healthy < steadyFor {
			return errors.Errorf("the node is healthy, but has yet to stay so for %s without a restart", steadyFor)
		}
		return err
	}
}
