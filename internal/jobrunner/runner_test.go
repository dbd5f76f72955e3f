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

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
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

type transportFunc func() (job.Journal, error)

func (f transportFunc) Run(context.Context, job.Job, func(job.Journal)) (job.Journal, error) {
	return f()
}

func started(t *testing.T) *Runner {
	r := New()
	NewWithT(t).Expect(r.Start(t.Context(), &controllertest.Queue{TypedInterface: workqueue.NewTyped[ctrl.Request]()})).To(Succeed())
	return r
}

func TestNodesThatCouldNotBeReachedTakeNoPlaceFromOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dark, other := started(t), &slowNodes{}, &slowNodes{}
		for _, node := range []transport.Transport{transportFunc(func() (job.Journal, error) {
			return job.Journal{}, &transport.Error{Reason: transport.Unreachable, Err: context.DeadlineExceeded}
		}), dark} {
			for i := range 2 * maxPreparing {
				r.Follow(client.ObjectKey{Name: fmt.Sprint(i)}, node, job.Job{}, "", true)
			}
			synctest.Wait()
		}
		r.Follow(client.ObjectKey{Name: "other"}, other, job.Job{}, "", true)
		synctest.Wait()
		NewWithT(t).Expect([]int32{dark.begun.Load(), other.begun.Load()}).To(HaveExactElements(int32(maxPreparing), int32(1)))
	})
}

func TestAPanicEndsOnlyTheAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := started(t)
		r.Follow(client.ObjectKey{}, transportFunc(func() (job.Journal, error) { panic("malformed") }), job.Job{}, "", true)
		synctest.Wait()
		NewWithT(t).Expect(r.Status(client.ObjectKey{}).Err).To(MatchError(ContainSubstring("malformed")))
	})
}

func TestOnlyAWorkersMereStepsAreReportedLate(t *testing.T) {
	worker := job.Job{Kind: job.Upgrade, Role: job.Worker}
	for name, test := range map[string]struct {
		job           job.Job
		before, after job.Journal
		late          bool
	}{
		"a step":                   {job: worker, late: true},
		"on the control plane":     {job: job.Job{Kind: job.Upgrade, Role: job.ControlPlane}},
		"of a hook":                {job: job.Job{Kind: job.Hook, Role: job.Worker}},
		"the first change":         {job: worker, after: job.Journal{Changed: true}},
		"a wait":                   {job: worker, after: job.Journal{Waiting: "for a lock"}},
		"a step towards a reboot":  {job: worker, before: job.Journal{Boot: &job.Boot{}}, after: job.Journal{Boot: &job.Boot{}}},
		"a step of a rollback too": {job: worker, before: job.Journal{Failure: &job.Failure{}}, after: job.Journal{Failure: &job.Failure{}}},
	} {
		test.after.Steps, test.after.Log = []job.Step{{Name: "Next"}}, []string{"a line"}
		NewWithT(t).Expect(delayOf(test.job, test.before, test.after) == stepDelay).To(Equal(test.late), name)
	}
}
