package transporttest

import (
	"context"
	"slices"
	"sync"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Follower is a call of Run in the background.
type Follower struct {
	done  chan struct{}
	final job.Journal
	err   error

	mu       sync.Mutex
	journals []job.Journal
}

// Follow starts a call of Run, and cancels it if it takes minutes.
func Follow(ctx context.Context, via transport.Transport, j job.Job) *Follower {
	f := &Follower{done: make(chan struct{})}
	go func() {
		defer close(f.done)
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		f.final, f.err = via.Run(ctx, j, func(journal job.Journal) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.journals = append(f.journals, journal)
		})
	}()
	return f
}

// Journals returns the progress so far.
func (f *Follower) Journals() []job.Journal {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.journals)
}

// Wait returns what Run returns.
func (f *Follower) Wait() (job.Journal, error) {
	<-f.done
	return f.final, f.err
}
