package store

import (
	"path"
	"slices"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// How much history stays. Upgrades and hooks are counted apart, so that days of retried checks push out neither, and
// hooks push out nothing else.
const (
	keptUpgrades  = 50
	keptHooks     = 32
	keptOtherJobs = 20
	keptOldAgents = 2
)

// Prune removes old jobs, what is left of jobs that were never fully recorded, and old agents besides the one
// at currentAgent. The caller holds the admission lock, and no job is running.
func (s Store) Prune(currentAgent string) error {
	records, err := s.List()
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	upgrades, hooks, others := keptUpgrades, keptHooks, keptOtherJobs
	for _, record := range slices.Backward(records) {
		room := &others
		if ChangesNode(record.Job.Kind) {
			room = &upgrades
		} else if record.Job.Kind == job.Hook {
			room = &hooks
		}
		kept[record.Job.ID] = *room > 0
		*room--
	}

	ids, err := s.directories()
	if err != nil {
		return err
	}
	for _, id := range ids {
		if kept[id] {
			continue
		}
		if err := s.Forget(id); err != nil {
			return err
		}
	}
	return errors.Wrap(host.KeepNewest(s.Files, wire.AgentsDir, keptOldAgents, path.Base(currentAgent)), "failed to remove old agents")
}

// Forget removes a job that no agent works on, which frees its ID. The caller holds the admission lock.
func (s Store) Forget(id string) error {
	// The journal goes first, so that a crash leaves no job rather than a damaged one.
	for _, name := range []string{file(id, journalFile), path.Join(jobsDir, id)} {
		if err := s.Files.RemoveAll(name); err != nil {
			return errors.Wrapf(err, "failed to remove old job %s", id)
		}
	}
	return nil
}
