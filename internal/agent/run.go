package agent

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/steps"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// bootUnit takes an upgrade up again after a reboot, which transient units do not survive.
	bootUnit = "inplace-agent.service"
	// maxResumed ends a job that itself brings the agent or the node down.
	maxResumed = 5
)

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
	if err != nil {
		return err
	}
	if record.Journal.State == job.Running {
		if err := a.finish(ctx, record); err != nil {
			return err
		}
	}
	return a.leaveBoot()
}

func (a agent) finish(ctx context.Context, record store.Record) error {
	log, err := a.store.OpenLog(record.Journal, a.host)
	if err != nil {
		return err
	}
	defer log.Close()

	r := runner{agent: a, job: record.Job, journal: record.Journal, log: log}
	if len(r.journal.Steps) > 0 {
		r.journal.Resumed++
		log.Printf("Resuming the job after an interruption")
	}
	work := steps.New(a.host, record.Job, a.store, log)
	cause, err := r.runSteps(ctx, work)
	if err != nil {
		return err
	}
	work.Tidy(ctx)

	r.journal.State = job.Succeeded
	if cause != nil {
		r.journal.State, r.journal.Failure = job.Failed, failure.Of(cause)
		log.Printf("%s: %s", r.journal.Failure.Reason, r.journal.Failure.Message)
	}
	return r.save()
}

// runner is one run of one job.
type runner struct {
	agent
	job     job.Job
	journal job.Journal
	log     *store.Log
}

// runSteps runs the steps that the journal does not show as finished. It returns the cause for which the job
// has failed, if any, apart from an error that only interrupts it.
func (r *runner) runSteps(ctx context.Context, work *steps.Work) (cause, err error) {
	if r.journal.Resumed > maxResumed {
		return errors.Errorf("the job was interrupted %d times: see journalctl -u %s", r.journal.Resumed, unitName(r.job.ID)), nil
	}
	if r.job.Kind == job.Upgrade {
		if err := r.joinBoot(ctx); err != nil {
			return errors.Wrap(err, "failed to arrange for the job to go on after a reboot"), nil
		}
	}

	timeout := time.Duration(r.job.TimeoutSeconds) * time.Second
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	for _, step := range work.Steps() {
		i := slices.IndexFunc(r.journal.Steps, func(s job.Step) bool { return s.Name == step.Name })
		if i < 0 {
			i = len(r.journal.Steps)
			r.journal.Steps = append(r.journal.Steps, job.Step{Name: step.Name, StartedAt: r.host.Now().UTC()})
		} else if !r.journal.Steps[i].FinishedAt.IsZero() {
			continue
		}
		r.journal.Changed = r.journal.Changed || step.Changes
		r.log.Printf("Step %s", step.Name)
		if err := r.save(); err != nil {
			return nil, err
		}

		if cause := step.Run(limited); cause != nil {
			if limited.Err() != nil {
				cause = errors.Wrapf(cause, "step %s ran into the job's timeout of %s", step.Name, timeout)
			}
			return cause, ctx.Err()
		}

		r.journal.Steps[i].FinishedAt = r.host.Now().UTC()
		r.journal.Facts = work.Facts()
		if err := r.save(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (r *runner) save() error {
	r.journal.Log = r.log.Tail()
	return r.store.Save(r.journal)
}

func (r *runner) joinBoot(ctx context.Context) error {
	self, err := r.host.Executable()
	if err != nil {
		return err
	}
	// The transport has only written the agent; after a power cut it must still be there.
	for name := self; name != "/"; name = path.Dir(name) {
		if err := r.host.Sync(name); err != nil {
			return err
		}
	}
	return systemd.RunAtBoot(ctx, r.host, bootUnit, "Cluster API In-Place job "+r.job.ID, []string{self, runCommand, r.job.ID})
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
