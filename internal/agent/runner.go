package agent

import (
	"context"
	"iter"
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

// maxResumed turns back a job that itself brings the agent or the node down. A rollback is never given up.
const maxResumed = 5

// runner is one run of one job.
type runner struct {
	agent
	job     job.Job
	journal job.Journal
	log     *store.Log
	work    *steps.Work
}

func newRunner(a agent, record store.Record) *runner {
	log := a.store.OpenLog(record.Journal, a.host)
	r := &runner{agent: a, job: record.Job, journal: record.Journal, log: log}
	r.journal.Waiting = ""
	r.work = steps.New(a.host, record.Job, record.Journal, a.store, log, r.amend)
	return r
}

// amend writes the journal in the middle of a step.
func (r *runner) amend(edit func(*job.Journal)) error {
	edit(&r.journal)
	return r.save()
}

// turnsBack reports whether the job has failed in a way that calls for a rollback. After packages only a person does.
func (r *runner) turnsBack() bool {
	failed := r.journal.Failure
	return failed != nil && r.journal.Changed && (!r.journal.Irreversible || failed.Reason == job.RollbackRequested)
}

// finish takes the job forward until it succeeds or fails, and back if it fails with the node changed.
func (r *runner) finish(ctx context.Context) error {
	defer r.log.Close()
	if len(r.journal.Steps) > 0 {
		r.journal.Resumed++
		r.log.Printf("Resuming the job after an interruption")
	}
	if r.job.Kind == job.Stage && r.journal.Failure == nil {
		r.journal.Steps = nil // What its checks have found is not on the disk. What it has staged is.
	}
	if r.job.Kind == job.Rollback {
		r.journal.Failure = r.goBack(ctx)
	} else {
		if r.journal.Failure == nil {
			r.journal.Failure = r.explain(ctx, r.goForward(ctx))
		}
		for due := r.turnsBack(); due && ctx.Err() == nil; {
			// Nobody may be there to ask again once etcd can spare its member.
			r.journal.RollbackFailure = r.goBack(ctx)
			due = r.journal.RollbackFailure != nil && r.journal.RollbackFailure.Reason == job.EtcdQuorumAtRisk
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}

	r.journal.State = job.Succeeded
	if r.journal.Failure != nil {
		r.journal.State = job.Failed
	}
	r.work.Tidy(ctx, r.journal.State == job.Succeeded)
	return r.save()
}

func (r *runner) goForward(ctx context.Context) error {
	switch {
	case r.store.RollbackRequested(r.job.ID):
		return failure.Errorf(job.RollbackRequested, "somebody ran \"inplace-agent rollback\" on the node")
	case r.journal.Resumed > maxResumed:
		return errors.Errorf("the job was interrupted %d times: see journalctl -u %s", r.journal.Resumed, systemd.JobUnit(r.job.ID))
	}
	if store.ChangesNode(r.job.Kind) && !r.journal.Changed {
		if err := r.store.Reserve(); err != nil {
			return err
		}
	}
	if store.ChangesNode(r.job.Kind) {
		if err := r.joinBoot(ctx); err != nil {
			return errors.Wrap(err, "failed to arrange for the job to go on after a reboot")
		}
	}
	return r.runSteps(ctx, r.work.Steps(), time.Duration(r.job.TimeoutSeconds)*time.Second, r.save)
}

// goBack heeds no trouble with the disk, which may be why it is needed. Its steps can be repeated at will.
func (r *runner) goBack(ctx context.Context) *job.Failure {
	tolerate := func(err error) error {
		if err != nil {
			r.log.Printf("Going on, though %v", err)
		}
		return ctx.Err()
	}
	r.journal.Facts = nil
	_ = tolerate(r.joinBoot(ctx))
	// Nothing of an earlier run is relied on: its end may have been lost, and its facts have been.
	r.journal.Steps = slices.DeleteFunc(r.journal.Steps, func(begun job.Step) bool {
		return slices.ContainsFunc(r.work.RollbackSteps(), func(step steps.Step) bool { return step.Name == begun.Name })
	})
	cause := r.runSteps(ctx, slices.Values(r.work.RollbackSteps()), steps.RollbackTimeout, func() error { return tolerate(r.save()) })
	if r.journal.RolledBack = cause == nil; r.journal.RolledBack {
		r.log.Printf("The node is rolled back, and works")
	}
	return r.explain(ctx, cause)
}

// runSteps runs those that the journal does not show as finished, and returns the cause if one fails.
func (r *runner) runSteps(ctx context.Context, all iter.Seq[steps.Step], timeout time.Duration, save func() error) error {
	ctx, cancel := r.work.Limit(ctx, timeout)
	defer cancel()

	for step := range all {
		i := slices.IndexFunc(r.journal.Steps, func(s job.Step) bool { return s.Name == step.Name })
		switch {
		case i < 0 && r.journal.Changed && !step.Changes:
			continue // An earlier release began the job without this step, and it is too late for it now.
		case i < 0:
			i = len(r.journal.Steps)
			r.journal.Steps = append(r.journal.Steps, job.Step{Name: step.Name, StartedAt: r.host.Now().UTC()})
		case !r.journal.Steps[i].FinishedAt.IsZero():
			continue
		}
		changed := r.journal.Changed
		r.journal.Changed = changed || step.Changes
		r.log.Printf("Step %s", step.Name)
		if err := save(); err != nil {
			r.journal.Changed = changed
			return err
		}

		if cause := step.Run(ctx); cause != nil {
			if r.job.Kind == job.Stage {
				r.journal.Facts = r.work.Facts()
			}
			if failure.Of(cause).Reason == job.HookTimedOut {
				return failure.Errorf(job.HookTimedOut, "the script was killed with its children at its timeout of %s", timeout)
			}
			if ctx.Err() != nil && r.job.Kind != job.Hook {
				return errors.Wrapf(cause, "step %s ran into the job's timeout of %s", step.Name, timeout)
			}
			return cause
		}

		r.journal.Steps[i].FinishedAt, r.journal.Method, r.journal.Facts = r.host.Now().UTC(), r.work.Method(), r.work.Facts()
		r.journal.Chores = r.work.Chores()
		if err := save(); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) explain(ctx context.Context, cause error) *job.Failure {
	if cause == nil {
		return nil
	}
	explained := failure.Of(cause)
	if r.journal.Changed {
		explained = r.work.Explain(ctx, cause)
	}
	for _, line := range explained.Log {
		r.log.Printf("> %s", line)
	}
	r.log.Printf("%s: %s", explained.Reason, explained.Message)
	return explained
}

func (r *runner) save() error {
	if r.job.Kind != job.Hook {
		r.journal.Log = r.log.Tail()
	} else if output := r.work.Output(); output != nil {
		r.journal.Log = output
	}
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
