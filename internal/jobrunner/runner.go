// Package jobrunner follows the agent's jobs for a controller, so that no reconcile waits for a node.
package jobrunner

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// maxPreparing bounds the machines that are inspected or staged at once. One whose turn has come never waits
	// for them: their downloads may take hours, while its Cluster is held.
	maxPreparing = 50

	// progressDelay lets steps that follow each other quickly share a reconcile, and a short job do without any.
	progressDelay = 500 * time.Millisecond

	firstRetry = 5 * time.Second
	lastRetry  = 2 * time.Minute
)

// Runner follows jobs in the background, one for each object, and wakes the controller with their
// news. It holds nothing that matters after a crash: the journal is on the node.
type Runner struct {
	ctx       context.Context
	queue     workqueue.TypedRateLimitingInterface[ctrl.Request]
	preparing chan struct{}

	mu   sync.Mutex
	runs map[client.ObjectKey]*Run
}

// Run is one attempt to follow a job.
type Run struct {
	JobID string

	// Inputs stands for the settings with which the attempt was made.
	Inputs string

	// Setbacks counts the attempts in a row before this one that ended without success.
	Setbacks int

	// Journal is the latest, and nil until the node has answered.
	Journal *job.Journal
	Err     error
	EndedAt time.Time

	cancel context.CancelFunc
}

// Succeeded reports whether the job was followed to a good end.
func (r Run) Succeeded() bool {
	return !r.EndedAt.IsZero() && r.Err == nil && r.Journal.State == job.Succeeded
}

// RetryAt is when an attempt that has ended without success is worth repeating.
func (r Run) RetryAt() time.Time {
	return r.EndedAt.Add(min(firstRetry<<min(r.Setbacks, 8), lastRetry))
}

// New returns a Runner that has yet to be started.
func New() *Runner {
	return &Runner{preparing: make(chan struct{}, maxPreparing), runs: map[client.ObjectKey]*Run{}}
}

// Start makes the runner a source of the controller's, whose workers start only afterwards.
func (r *Runner) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.ctx, r.queue = ctx, queue
	return nil
}

func (r *Runner) String() string { return "agent jobs" }

// Status returns the latest attempt, and the zero Run if there is none.
func (r *Runner) Status(key client.ObjectKey) Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.runs[key]; current != nil {
		return *current
	}
	return Run{}
}

// Follow delivers the job and follows it, in the place of the object's earlier attempt.
func (r *Runner) Follow(key client.ObjectKey, node transport.Transport, j job.Job, inputs string, preparing bool) {
	ctx, cancel := context.WithCancel(r.ctx)
	current := &Run{JobID: j.ID, Inputs: inputs, cancel: cancel}

	r.mu.Lock()
	if previous := r.runs[key]; previous != nil {
		previous.cancel()
		if !previous.Succeeded() {
			current.Setbacks = previous.Setbacks + 1
		}
	}
	r.runs[key] = current
	r.mu.Unlock()

	tell := func(delay time.Duration, change func()) {
		r.mu.Lock()
		change()
		r.mu.Unlock()
		r.queue.AddAfter(ctrl.Request{NamespacedName: key}, delay)
	}
	go func() {
		defer cancel()
		if preparing {
			select {
			case r.preparing <- struct{}{}:
				defer func() { <-r.preparing }()
			case <-ctx.Done():
				return
			}
		}
		final, err := node.Run(ctx, j, func(journal job.Journal) { tell(progressDelay, func() { current.Journal = &journal }) })
		tell(0, func() {
			current.Err, current.EndedAt = err, time.Now()
			if err == nil {
				current.Journal = &final
			}
		})
	}()
}

// Forget stops following. The job itself goes on to its end on the node.
func (r *Runner) Forget(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.runs[key]; current != nil {
		current.cancel()
		delete(r.runs, key)
	}
}
