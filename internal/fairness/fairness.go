// Package fairness keeps clusters that do not answer from taking up a controller. Its concurrency is a number of
// places, and a reconcile that waits for a workload cluster gives its place to the next.
package fairness

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// WorkersPerPlace bounds the reconciles that wait without a place.
	WorkersPerPlace = 50

	// grace is enough for a reconcile with a cluster that is near, so that the concurrency usually holds.
	grace = 250 * time.Millisecond
)

type leaveKey struct{}

// Share returns what to build a controller from, in the place of r and options. A queue of the caller's stays.
func Share(r reconcile.Reconciler, options controller.Options) (reconcile.Reconciler, controller.Options) {
	if options.NewQueue != nil {
		return r, options
	}
	q := &queue{places: make(chan struct{}, max(options.MaxConcurrentReconciles, 1))}
	options.MaxConcurrentReconciles = cap(q.places) * WorkersPerPlace
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
		q.PriorityQueue = priorityqueue.New(name, func(o *priorityqueue.Opts[ctrl.Request]) { o.RateLimiter = limiter })
		return q
	}
	return reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		leave, _ := q.leave.Load(req)
		return r.Reconcile(context.WithValue(ctx, leaveKey{}, leave), req)
	}), options
}

// MayWait says that the reconcile depends on a workload cluster from here on. It loses its place unless it ends soon.
func MayWait(ctx context.Context) {
	if leave, shared := ctx.Value(leaveKey{}).(func()); shared {
		time.AfterFunc(grace, leave)
	}
}

// queue hands out a request only with a place. Until then it stays in the queue, where further wakes merge with it.
type queue struct {
	priorityqueue.PriorityQueue[ctrl.Request]
	places chan struct{}

	// leave has, for each request that is being reconciled, the function that frees its place once.
	leave sync.Map
}

func (q *queue) GetWithPriority() (req ctrl.Request, priority int, shutdown bool) {
	q.places <- struct{}{}
	leave := sync.OnceFunc(func() { <-q.places })
	if req, priority, shutdown = q.PriorityQueue.GetWithPriority(); shutdown {
		leave()
	} else {
		q.leave.Store(req, leave)
	}
	return req, priority, shutdown
}

func (q *queue) Done(req ctrl.Request) {
	if leave, found := q.leave.LoadAndDelete(req); found {
		leave.(func())()
	}
	q.PriorityQueue.Done(req)
}
