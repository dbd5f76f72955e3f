package store

import (
	"fmt"
	"path"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Damaged is a record that cannot be read, of a job that may have changed the node.
type Damaged struct {
	ID    string
	Cause error
}

func (d Damaged) Error() string {
	return fmt.Sprintf("the record of job %s cannot be read (%v): run \"inplace-agent rollback\", or check the node, then remove %s", d.ID, d.Cause, path.Join(jobsDir, d.ID))
}

// ReplaceDamaged gives a job a new journal, and keeps what is left of the old one for people.
func (s Store) ReplaceDamaged(journal job.Journal) error {
	_, _ = host.Copy(s.Files, file(journal.JobID, journalFile), file(journal.JobID, journalFile+".damaged")) // There may be no room.
	return s.Save(journal)
}

// Bury replaces a Damaged record with that of a job which has failed, so that its ID stays used up.
func (s Store) Bury(j job.Job, cause *job.Failure) error {
	if err := s.write(j.ID, sequenceFile, 0); err != nil {
		return err
	}
	if err := s.write(j.ID, jobFile, j); err != nil {
		return err
	}
	return s.ReplaceDamaged(job.Journal{Format: job.Format, JobID: j.ID, State: job.Failed, Changed: true, Failure: cause})
}
