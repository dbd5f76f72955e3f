package jobrunner

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// slowNodes counts the jobs that have begun, and ends one for each value that it is sent.
type slowNodes struct {
	begun atomic.Int32
	end   chan struct{}
}

func (n *slowNodes) Run(ctx context.Context, _ job.Job, _ func(job.Journal)) (job.Journal, error) {
	n.begun.Add(1)
	select {
	case <-n.end:
	case <-ctx.Done():
	}
	return job.Journal{State: job.Succeeded}, ctx.Err()
}

func TestMachinesAreStagedTogetherWithinABoundThatDelaysNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r, nodes := NewWithT(t), New(), &slowNodes{end: make(chan struct{})}
		g.Expect(r.Start(t.Context(), &controllertest.Queue{TypedInterface: workqueue.NewTyped[ctrl.Request]()})).To(Succeed())
		expectBegun := func(jobs int) {
			t.Helper()
			synctest.Wait()
			g.Expect(nodes.begun.Load()).To(BeEquivalentTo(jobs))
		}

		for i := range maxPreparing + 5 {
			r.Follow(client.ObjectKey{Name: fmt.Sprint(i)}, nodes, job.Job{Kind: job.Stage}, "", true)
		}
		expectBegun(maxPreparing)
		nodes.end <- struct{}{}
		expectBegun(maxPreparing + 1)
		r.Follow(client.ObjectKey{Name: "in flight"}, nodes, job.Job{Kind: job.Inspect}, "", false)
		expectBegun(maxPreparing + 2)
	})
}
