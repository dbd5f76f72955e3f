// Package probe measures a service as its clients see it: it sends requests at a steady rate, and keeps what
// became of each.
package probe

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
)

// interval is the time between the starts of two requests. None waits for the one before it, so a service that
// hangs is asked as often as one that answers. More would be a load of their own on a small machine.
const interval = 200 * time.Millisecond

// Request is one kind of request.
type Request struct {
	Kind string
	// Send makes one try, which it must bound with a timeout.
	Send func(context.Context) error
	// Retry allows a second try, at once, unless the first was answered with 401 or 403. No client repeats those.
	Retry bool
}

// StatusError is an answer that is not a success.
type StatusError struct {
	Code int
	Body string
}

func (e StatusError) Error() string {
	return fmt.Sprintf("%d %s: %s", e.Code, http.StatusText(e.Code), e.Body)
}

// Denied says whether err is the answer 401 or 403.
func Denied(err error) bool {
	var status StatusError
	return errors.As(err, &status) && (status.Code == http.StatusUnauthorized || status.Code == http.StatusForbidden)
}

// Probe is a client at work.
type Probe struct {
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	record Record
}

// Start sends the requests in turn, five a second in all, until Stop is called or ctx ends.
func Start(ctx context.Context, requests ...Request) *Probe {
	// A request that is under way runs to its end, so that stopping neither fails it nor hides that it hangs.
	uncancelled := context.WithoutCancel(ctx)
	p := &Probe{}
	ctx, p.stop = context.WithCancel(ctx)
	p.running.Go(func() {
		ticks := time.Tick(interval)
		for n := 0; ; n++ {
			p.running.Go(func() { p.keep(requests[n%len(requests)].sample(uncancelled)) })
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	})
	return p
}

func (r Request) sample(ctx context.Context) Sample {
	s := Sample{Kind: r.Kind, Start: time.Now()}
	if s.Err = r.Send(ctx); s.Err != nil && r.Retry && !Denied(s.Err) {
		s.Retried, s.Err = s.Err, r.Send(ctx)
	}
	s.End = time.Now()
	return s
}

func (p *Probe) keep(s Sample) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record = append(p.record, s)
}

// Record returns the requests that have ended so far.
func (p *Probe) Record() Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(slices.Values(p.record), func(a, b Sample) int { return a.Start.Compare(b.Start) })
}

// Stop waits for the requests that are under way, and returns all that were sent.
func (p *Probe) Stop() Record {
	p.stop()
	p.running.Wait()
	return p.Record()
}
