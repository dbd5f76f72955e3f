package steps

import (
	"context"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// steadyFor is how long the same processes must stay healthy. It catches one that dies right after starting.
// The restart of the static pods is not waited out, but observed: see node.CheckHealth.
const steadyFor = 3 * time.Second

// verify waits until the node is seen running the new version, healthy and steady, and gathers the facts.
func (w *Work) verify(ctx context.Context) error {
	var (
		seen  node.Incarnation
		since time.Time
	)
	return failure.Classify(job.Unhealthy, w.await(ctx, func() error {
		current, err := w.node.CheckHealth(ctx, node.Wanted{Kubelet: w.reported, Images: w.target})
		if err != nil {
			seen = ""
			return err
		}
		if current != seen {
			seen, since = current, w.host.Now()
		}
		if w.host.Now().Sub(since) < steadyFor {
			return errors.Errorf("the node is healthy, but has yet to stay so for %s without a restart", steadyFor)
		}
		return w.gatherFacts(ctx)
	}))
}
