package machineupgrade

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

	firstRetry = 5 * time.Second
	lastRetry  = 2 * time.Minute
)

// runner follows jobs in the background, one for each MachineUpgrade, and wakes the controller with their
// news. It holds nothing that matters after a crash: the journal is on the node.
type runner struct {
	ctx       context.Context
	queue     workqueue.TypedRateLimitingInterface[ctrl.Request]
	preparing chan struct{}

	mu   sync.Mutex
	runs map[client.ObjectKey]*run
}

// run is one attempt to follow a job.
type run struct {
	jobID string

	// inputs stands for the settings with which the attempt was made.
	inputs string

	// setbacks counts the attempts in a row before this one that ended without success.
	setbacks int

	// journal is the latest, and nil until the node has answered.
	journal *job.Journal
	err     error
	endedAt time.Time

	cancel context.CancelFunc
}

func (r run) succeeded() bool {
	return !r.endedAt.IsZero() && r.err == nil && r.journal.State == job.Succeeded
}

func (r run) retryAt() time.Time {
	return r.endedAt.Add(min(firstRetry<<min(r.setbacks, 8), lastRetry))
}

func newRunner() *runner {
	return &runner{preparing: make(chan struct{}, maxPreparing), runs: map[client.ObjectKey]*run{}}
}

// Start makes the runner a source of the controller's, whose workers start only afterwards.
func (r *runner) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.ctx, r.queue = ctx, queue
	return nil
}

func (r *runner) String() string { return "agent jobs" }

// status returns the latest attempt, and the zero run if there is none.
func (r *runner) status(key client.ObjectKey) run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.runs[key]; current != nil {
		return *current
	}
	return run{}
}

func (r *runner) start(key client.ObjectKey, node transport.Transport, j job.Job, inputs string, preparing bool) {
	ctx, cancel := context.WithCancel(r.ctx)
	current := &run{jobID: j.ID, inputs: inputs, cancel: cancel}

	r.mu.Lock()
	if previous := r.runs[key]; previous != nil {
		previous.cancel()
		if !previous.succeeded() {
			current.setbacks = previous.setbacks + 1
		}
	}
	r.runs[key] = current
	r.mu.Unlock()

	tell := func(change func()) {
		r.mu.Lock()
		change()
		r.mu.Unlock()
		r.queue.Add(ctrl.Request{NamespacedName: key})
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
		final, err := node.Run(ctx, j, func(journal job.Journal) { tell(func() { current.journal = &journal }) })
		tell(func() {
			current.err, current.endedAt = err, time.Now()
			if err == nil {
				current.journal = &final
			}
		})
	}()
}

// forget stops following. The job itself goes on to its end on the node.
func (r *runner) forget(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.runs[key]; current != nil {
		current.cancel()
		delete(r.runs, key)
	}
}
