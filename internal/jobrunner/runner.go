// Package jobrunner follows the agent's jobs for a controller, so that no reconcile waits for a node.
package jobrunner

import (
	"context"
	"reflect"
	"runtime/debug"
	"sync"
	"time"

	"github.com/pkg/errors"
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

	// stepDelay takes its place when a worker has only got on with its job. Each reconcile then is a write, and
	// workers are many.
	stepDelay = 5 * time.Second

	firstRetry = 5 * time.Second
	lastRetry  = 2 * time.Minute
)

// Runner follows jobs in the background, one for each object, and wakes the controller with their
// news. It holds nothing that matters after a crash: the journal is on the node.
type Runner struct {
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[ctrl.Request]

	// preparing has the places of maxPreparing. Nodes that could not be reached have as many of their own in
	// redialling, since each attempt may take half a minute to fail.
	preparing, redialling chan struct{}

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
	return &Runner{preparing: make(chan struct{}, maxPreparing), redialling: make(chan struct{}, maxPreparing), runs: map[client.ObjectKey]*Run{}}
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

	places := r.preparing
	r.mu.Lock()
	if previous := r.runs[key]; previous != nil {
		previous.cancel()
		if transport.ReasonOf(previous.Err) == transport.Unreachable {
			places = r.redialling
		}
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
			case places <- struct{}{}:
				defer func() { <-places }()
			case <-ctx.Done():
				return
			}
		}
		// After a setback, the first word from the node is news in itself.
		last := job.Journal{Format: job.Format, JobID: j.ID}
		if current.Setbacks == 0 {
			last.State = job.Running
		}
		final, err := run(ctx, node, j, func(journal job.Journal) {
			tell(delayOf(j, last, journal), func() { current.Journal = &journal })
			last = journal
		})
		tell(0, func() {
			current.Err, current.EndedAt = err, time.Now()
			if err == nil {
				current.Journal = &final
			}
		})
	}()
}

// run keeps what one node answers from ending the manager. Outside a reconcile, nothing else recovers a panic.
func run(ctx context.Context, node transport.Transport, j job.Job, progress func(job.Journal)) (_ job.Journal, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Errorf("following job %s ended in a panic (%v); report this as a bug", j.ID, cause)
			ctrl.LoggerFrom(ctx).Error(err, "Failed to follow a job", "stack", string(debug.Stack()))
		}
	}()
	return node.Run(ctx, j, progress)
}

// delayOf returns how long the change of a running job's journal may go unreported.
func delayOf(j job.Job, before, after job.Journal) time.Duration {
	before.Steps, before.Log = after.Steps, after.Log
	if j.Role == job.Worker && j.Kind != job.Hook && after.Boot == nil && after.Failure == nil && reflect.DeepEqual(before, after) {
		return stepDelay
	}
	return progressDelay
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
