// Package store keeps jobs, their journals and their logs on the node's disk.
package store

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	jobsDir = wire.StateDir + "/jobs"

	jobFile     = "job.json"
	journalFile = "journal.json"
	logFile     = "log"

	rollbackMark = "rollback-requested"
	// sequenceFile orders the jobs. Times would not do: machines without a battery boot in the past.
	sequenceFile = "sequence"
)

// Store is the jobs of one node. A job exists from the moment that it has a journal.
type Store struct {
	Files host.Files
}

// Record is a job with its journal.
type Record struct {
	Job     job.Job
	Journal job.Journal

	sequence int
}

func file(id, name string) string { return path.Join(jobsDir, id, name) }

// Create records a job as the newest, and as running. Its credentials stay off the disk.
func (s Store) Create(j job.Job) error {
	records, err := s.List()
	if err != nil {
		return err
	}
	sequence := 1
	if len(records) > 0 {
		sequence = records[len(records)-1].sequence + 1
	}

	if err := host.MakeDir(s.Files, path.Join(jobsDir, j.ID)); err != nil {
		return errors.Wrapf(err, "failed to record job %s", j.ID)
	}
	if err := s.write(j.ID, sequenceFile, sequence); err != nil {
		return err
	}
	var credentials job.Credentials
	j.Source, credentials = j.Source.WithoutCredentials()
	if j.Kind == job.Stage && credentials != (job.Credentials{}) {
		if err := s.write(j.ID, credentialsMark, true); err != nil {
			return err
		}
		if err := s.KeepCredentials(j.ID, credentials); err != nil {
			return err
		}
	}
	if err := s.write(j.ID, jobFile, j); err != nil {
		return err
	}
	return s.Save(job.Journal{Format: job.Format, JobID: j.ID, State: job.Running})
}

// Save replaces a job's journal atomically and durably.
func (s Store) Save(journal job.Journal) error {
	return s.write(journal.JobID, journalFile, journal)
}

// Sync makes durable whichever journal a job has.
func (s Store) Sync(id string) error { return s.Files.Sync(path.Join(jobsDir, id)) }

func (s Store) write(id, name string, value any) error { return s.WriteJSON(file(id, name), value) }

// RequestRollback leaves word for the next agent that takes up a running upgrade.
func (s Store) RequestRollback(id string) error { return s.write(id, rollbackMark, true) }

// RollbackRequested reports whether there is such word.
func (s Store) RollbackRequested(id string) bool {
	requested, _ := host.Exists(s.Files, file(id, rollbackMark))
	return requested
}

// Has reports whether the node knows a job.
func (s Store) Has(id string) (bool, error) {
	return host.Exists(s.Files, file(id, journalFile))
}

// Journal returns a job's journal.
func (s Store) Journal(id string) (job.Journal, error) {
	return read(s.Files, file(id, journalFile), func(data []byte) (job.Journal, error) {
		journal, err := job.ParseJournal(data)
		if err == nil && journal.JobID != id {
			return job.Journal{}, errors.Errorf("the journal is that of job %q", journal.JobID)
		}
		return journal, err
	})
}

// Get returns a job with its journal.
func (s Store) Get(id string) (record Record, err error) {
	if record.Job, err = read(s.Files, file(id, jobFile), job.Parse); err != nil {
		return record, err
	}
	if record.Journal, err = s.Journal(id); err != nil {
		return record, err
	}
	record.sequence, err = read(s.Files, file(id, sequenceFile), func(data []byte) (int, error) {
		return strconv.Atoi(strings.TrimSpace(string(data)))
	})
	return record, err
}

func read[T any](files host.Files, name string, parse func([]byte) (T, error)) (value T, err error) {
	data, err := host.ReadFile(files, name)
	if err != nil {
		return value, err
	}
	value, err = parse(data)
	return value, errors.Wrap(err, name)
}

// ChangesNode reports whether jobs of a kind may change what runs.
func ChangesNode(kind job.Kind) bool {
	return kind == job.Upgrade || kind == job.Maintain || kind == job.Rollback
}

// List returns every job, the oldest first. It fails if one is Damaged, since only a person can tell what state
// that left the node in.
func (s Store) List() ([]Record, error) {
	records, damaged, err := s.Salvage()
	if len(damaged) > 0 {
		return nil, damaged[0]
	}
	return records, err
}

// Salvage is like List, but returns what can be read beside what cannot.
func (s Store) Salvage() (records []Record, damaged []Damaged, _ error) {
	ids, err := s.directories()
	if err != nil {
		return nil, nil, err
	}
	for _, id := range ids {
		if known, err := s.Has(id); err != nil {
			return nil, nil, err
		} else if !known {
			continue
		}
		switch record, err := s.Get(id); {
		case err == nil:
			records = append(records, record)
		case record.Job.Kind == "" || ChangesNode(record.Job.Kind):
			damaged = append(damaged, Damaged{id, err})
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.sequence, b.sequence) })
	return records, damaged, nil
}

func (s Store) directories() ([]string, error) {
	entries, err := s.Files.ReadDir(jobsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return ids, nil
}
