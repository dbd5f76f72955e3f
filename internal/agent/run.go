package agent

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// bootUnit takes an upgrade or a rollback up again after a reboot, which transient units do not survive.
const bootUnit = "inplace-agent.service"

// run carries out what is left of a job. It fails only if it cannot record the outcome, so that systemd tries again.
func (a agent) run(ctx context.Context, id string) error {
	if err := a.work(ctx, id); err != nil {
		return err
	}
	// Only now, because the admission lock is never waited for under the work lock.
	return a.dropCredentials(ctx)
}

func (a agent) work(ctx context.Context, id string) error {
	release, err := store.Work.Acquire(ctx, a.host)
	if err != nil {
		return err
	}
	defer release()

	record, err := a.store.Get(id)
	if err != nil && store.ChangesNode(record.Job.Kind) {
		record.Journal, err = a.replaceDamaged(record.Job, err)
	}
	if err != nil {
		return err
	}
	if record.Journal.State == job.Running {
		err = newRunner(a, record).finish(ctx)
	} else {
		err = a.store.Sync(id) // The agent that recorded the end may have died before that was durable.
	}
	if err != nil {
		return err
	}
	return cmp.Or(a.store.Unreserve(), a.leaveBoot())
}

// replaceDamaged gives a job whose progress is lost a journal that leads back, which the backup can tell the way of.
func (a agent) replaceDamaged(j job.Job, damage error) (job.Journal, error) {
	id := j.ID
	if _, err := a.store.Journal(id); err == nil || errors.Is(err, fs.ErrNotExist) {
		return job.Journal{}, damage
	}
	b, err := backup.OpenFor(a.host, j)
	journal := job.Journal{
		Format: job.Format, JobID: id, State: job.Running,
		Changed: err != nil || (b != nil && (b.Unfinished || (b.JobID == id && b.Used()))),
		Failure: failure.Of(failure.Classify(job.JournalDamaged, damage)),
	}
	journal.Irreversible = b != nil && b.JobID == id && b.PackagesBegun && !b.Unfinished
	return journal, a.store.ReplaceDamaged(journal)
}

// leaveBoot removes the boot unit, unless an upgrade that has been admitted meanwhile needs it.
func (a agent) leaveBoot() error {
	records, err := a.store.List()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(records, func(r store.Record) bool { return r.Journal.State == job.Running }) {
		return nil
	}
	return systemd.RemoveFromBoot(a.host, bootUnit)
}
