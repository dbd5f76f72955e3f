package pod

import (
	"hash/maphash"

	"github.com/pkg/errors"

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
	journal, err := job.ParseJournal(payload)
	if err != nil {
		return err
	}
	// A job that the agent could not read is refused without an ID.
	if journal.JobID != r.jobID && (journal.JobID != "" || journal.State != job.Failed) {
		return errors.Errorf("the agent answered for job %.100q", journal.JobID)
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
