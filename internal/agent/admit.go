package agent

import (
	"context"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// admit records a new job and starts it, provided that no other is unfinished.
func (a agent) admit(ctx context.Context, j job.Job) error {
	if err := systemd.Require(a.host); err != nil {
		return err
	}
	release, err := store.Admission.Acquire(ctx, a.host)
	if err != nil {
		return err
	}
	defer release()

	if known, err := a.store.Has(j.ID); err != nil {
		return err
	} else if known {
		return a.resupply(j)
	}
	return a.create(ctx, j)
}

// create records and starts a job that the node does not know. The caller holds the admission lock.
func (a agent) create(ctx context.Context, j job.Job) error {
	records, err := a.store.List()
	if err != nil {
		return err
	}
	for _, other := range records {
		if other.Journal.State == job.Running {
			if err := a.makeWay(ctx, other.Job); err != nil {
				return err
			}
		}
	}

	self, err := a.host.Executable()
	if err != nil {
		return err
	}
	if err := a.store.Prune(self); err != nil {
		return err
	}
	if err := a.store.DropCredentials(); err != nil {
		return err
	}
	if err := a.store.Create(j); err != nil {
		return err
	}
	return a.start(ctx, j.ID)
}

// resupply gives a running job its credentials again, which a reboot may have taken.
func (a agent) resupply(delivered job.Job) error {
	source, credentials := delivered.Source.WithoutCredentials()
	if delivered.Kind != job.Stage || credentials == (job.Credentials{}) {
		return nil
	}
	record, err := a.store.Get(delivered.ID)
	if err != nil || record.Journal.State != job.Running {
		return err
	}
	// The job goes on as it was first delivered, and must not take another source's credentials to its own.
	if stored := record.Job.Source; stored.URL != source.URL || stored.ProxyURL != source.ProxyURL {
		return nil
	}
	return a.store.KeepCredentials(delivered.ID, credentials)
}

// dropCredentials removes those of the jobs that have ended.
func (a agent) dropCredentials(ctx context.Context) error {
	release, err := store.Admission.Acquire(ctx, a.host)
	if err != nil {
		return err
	}
	defer release()
	return a.store.DropCredentials()
}

// makeWay deals with an unfinished job that stands in the way of a new one. If its agent is gone, nobody may
// ever deliver it again: it is resumed if it has changed the node, and otherwise given up.
func (a agent) makeWay(ctx context.Context, other job.Job) error {
	busy := failure.Errorf(job.NodeBusy, "%s job %s is still running on the node", other.Kind, other.ID)
	if alive, err := a.alive(ctx, other.ID); err != nil {
		return err
	} else if alive {
		// Its agent may only be tidying up after the end.
		if journal, err := a.store.Journal(other.ID); err != nil || journal.State != job.Running {
			return err
		}
		return busy
	}

	release, err := store.Work.Acquire(ctx, a.host)
	if err != nil {
		return err
	}
	defer release()
	journal, err := a.store.Journal(other.ID)
	if err != nil || journal.State != job.Running {
		return err
	}
	if journal.Changed || other.Kind == job.Rollback {
		if err := a.start(ctx, other.ID); err != nil {
			return err
		}
		return busy
	}
	if other.Kind == job.Hook {
		return a.store.Forget(other.ID) // It has not had its run, and gets that if it is delivered again.
	}
	journal.State = job.Failed
	journal.Failure = failure.Of(errors.New("the job was interrupted, and another was delivered before it was resumed"))
	return a.store.Save(journal)
}

// alive reports whether an agent works on the node's unfinished job, or is about to.
func (a agent) alive(ctx context.Context, id string) (bool, error) {
	if held, err := store.Work.Held(a.host); held || err != nil {
		return held, err
	}
	service, err := systemd.Show(ctx, a.host, systemd.JobUnit(id))
	return service.Active, err
}

// start has systemd run a job. The caller holds the admission lock.
func (a agent) start(ctx context.Context, id string) error {
	self, err := a.host.Executable()
	if err != nil {
		return err
	}
	err = systemd.Supervise(ctx, a.host, systemd.JobUnit(id), "Cluster API In-Place job "+id, []string{self, runCommand, id})
	return errors.Wrapf(err, "failed to start job %s", id)
}
