package transport

import (
	"encoding/json"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// ReadJournal reads the payload of a frame with which a node has answered a job.
func ReadJournal(payload []byte, jobID string) (job.Journal, error) {
	journal, err := job.ParseJournal(payload)
	if err != nil {
		return job.Journal{}, errors.Errorf("%.300s", err.Error()) // It may quote the whole frame.
	}
	// A job that the agent could not read is refused without an ID.
	if journal.JobID != jobID && (journal.JobID != "" || journal.State != job.Failed) {
		return job.Journal{}, errors.Errorf("the agent answered for job %.100q", journal.JobID)
	}
	// An agent's frame is this very encoding. One that leaves out fields or escapes can stand for twenty times its
	// size in memory, and six times in a status.
	if encoded, _ := json.Marshal(journal); len(encoded) > wire.MaxBytes {
		return job.Journal{}, errors.Errorf("the journal is longer than %d bytes", wire.MaxBytes)
	}
	return journal, nil
}
