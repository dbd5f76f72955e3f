package pod

import (
	"hash/maphash"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maxRemembered is far more journals than a job has. It bounds what a node can make the manager hold.
const maxRemembered = 1 << 14

// reports passes on each journal of a job once. A log that is opened again starts from the top, and progress
// must not seem to go backwards.
type reports struct {
	jobID    string
	progress func(job.Journal)

	seed maphash.Seed
	seen map[uint64]bool

	// final is nil until the job has ended.
	final *job.Journal
}

func newReports(jobID string, progress func(job.Journal)) *reports {
	return &reports{jobID: jobID, progress: progress, seed: maphash.MakeSeed(), seen: map[uint64]bool{}}
}

func (r *reports) add(payload []byte) error {
	key := maphash.Bytes(r.seed, payload)
	if r.seen[key] || r.final != nil {
		return nil
	}
	journal, err := transport.ReadJournal(payload, r.jobID)
	if err != nil {
		return err
	}
	if len(r.seen) < maxRemembered {
		r.seen[key] = true
	}
	if journal.State != job.Running {
		r.final = &journal
	}
	if r.progress != nil {
		r.progress(journal)
	}
	return nil
}
