package pod

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// lastReadTimeout bounds the wait for the log of a pod that has ended, whose status holds the result as well.
const lastReadTimeout = 5 * time.Second

// follow returns the job's final journal from the pod's log or from its status, whichever has it first.
func (d *delivery) follow(ctx context.Context, reports *reports) (job.Journal, error) {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	states, frames, setbacks := make(chan state), make(chan []byte), make(chan error)
	readers.Go(func() { d.watch(ctx, states, setbacks) })
	startTail := sync.OnceFunc(func() { readers.Go(func() { d.tail(ctx, frames, setbacks) }) })

	var (
		current  = state{err: failed(transport.Unreachable, errors.New("it cannot be read"))}
		furthest phase
		// setback is why there is no news, if that is known.
		setback error
	)
	patience := time.NewTimer(d.timeouts.outage)
	defer patience.Stop()
	for reports.final == nil {
		select {
		case <-ctx.Done():
			return job.Journal{}, ctx.Err()
		case <-patience.C:
			return job.Journal{}, d.giveUp(ctx, current, setback)
		case setback = <-setbacks:

		case payload := <-frames:
			if payload == nil {
				patience.Reset(d.timeouts.outage)
				setback = nil
			} else if err := reports.add(payload); err != nil {
				// The frame may have been cut off. If the final one cannot be read, the pod's end says so.
				setback = err
			}

		case next := <-states:
			// A pod that goes back and forth gets no more time for it.
			if next.phase > furthest {
				furthest = next.phase
				patience.Reset(d.timeouts.patienceWith(furthest))
			}
			switch current = next; current.phase {
			case unseen, starting, stuck:
				setback = nil
			case running:
				startTail()
			case ended:
				return d.conclude(ctx, current, reports)
			case abandoned:
				return job.Journal{}, current.err
			}
		}
	}
	return *reports.final, nil
}

func (t timeouts) patienceWith(p phase) time.Duration {
	if p == stuck {
		return t.stuck
	}
	return t.outage
}

// conclude gets the result of a pod that has ended. The log has all of it. The termination message may lack the
// journal's oldest lines of log, but needs no connection from the API server to the kubelet.
func (d *delivery) conclude(ctx context.Context, last state, reports *reports) (job.Journal, error) {
	ctx, cancel := context.WithTimeout(ctx, lastReadTimeout)
	defer cancel()
	err := d.readLog(ctx, false, reports.add, func(int) {})
	if reports.final == nil && last.result != "" {
		err = cmp.Or(reports.add([]byte(last.result)), err)
	}
	switch {
	case reports.final != nil:
		return *reports.final, nil
	case err != nil && last.succeeded:
		return job.Journal{}, errors.Wrap(err, last.err.Error())
	default:
		return job.Journal{}, last.err
	}
}

// giveUp explains a pod from which nothing has been heard for too long.
func (d *delivery) giveUp(ctx context.Context, last state, setback error) error {
	if setback != nil {
		return failed(transport.Unreachable, errors.Wrap(setback, "gave up waiting for news"))
	}
	if last.phase == starting {
		if warning := d.lastWarning(ctx); warning != "" {
			return failed(transport.PodRefused, errors.Errorf("it does not start: %s", warning))
		}
	}
	return last.err
}
