package steps

import (
	"context"
	"time"

	"github.com/pkg/errors"
)

// A node has nothing to watch, so it is polled: often at first, and then after a tenth of the wait so far. Each look
// takes CPU time from what is starting.
const (
	shortestPoll = 200 * time.Millisecond
	longestPoll  = time.Second
)

// retries say how often something is tried. The pause doubles after each attempt.
type retries struct {
	attempts int
	pause    time.Duration
	// when picks the errors that may pass, and the least pause after each. Nil picks all.
	when func(error) (after time.Duration, ok bool)
}

// clusterRetries ride out a blink of the API, such as a balancer that has yet to drop a restarting server.
var clusterRetries = retries{attempts: 5, pause: 2 * time.Second}

// retry returns the error of the last attempt.
func (w *Work) retry(ctx context.Context, r retries, attempt func() error) error {
	for n, pause := 1, r.pause; ; n, pause = n+1, 2*pause {
		err := attempt()
		if err == nil || n == r.attempts || ctx.Err() != nil {
			return err
		}
		wait := pause
		if r.when != nil {
			least, mayPass := r.when(err)
			if !mayPass {
				return err
			}
			wait = max(wait, least)
		}
		if w.host.Now().Add(wait).After(w.deadline) {
			return err
		}
		w.log.Printf("Attempt %d of %d failed, trying again in %s: %v", n, r.attempts, wait, err)
		if w.host.Sleep(ctx, wait) != nil {
			return err
		}
	}
}

// await polls until check finds no obstacle, or the job's time is up. It then returns the last obstacle.
func (w *Work) await(ctx context.Context, check func() error) error {
	return w.awaitFor(ctx, w.deadline.Sub(w.host.Now()), check)
}

// awaitFor is like await, with a time of its own.
func (w *Work) awaitFor(ctx context.Context, patience time.Duration, check func() error) error {
	start := w.host.Now()
	var obstacle error
	for {
		err := check()
		if err == nil || errors.Is(err, errCrashLoop) {
			return err
		}
		// A check that the timeout cut short says less than the one before it.
		if obstacle == nil || (ctx.Err() == nil && err.Error() != obstacle.Error()) {
			obstacle = err
			w.log.Printf("Waiting: %v", obstacle)
		}
		waited := w.host.Now().Sub(start)
		if waited >= patience || w.host.Sleep(ctx, min(max(waited/10, shortestPoll), longestPoll)) != nil {
			return errors.Wrap(obstacle, "gave up waiting")
		}
	}
}

// despite logs an error that is no reason to stop.
func (w *Work) despite(err error) {
	if err != nil {
		w.log.Printf("Going on, though %v", err)
	}
}
