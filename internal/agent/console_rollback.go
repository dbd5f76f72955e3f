package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/steps"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// chooseBackup picks the one that a rollback goes back to.
type chooseBackup func(host.Files) (*backup.Backup, error)

// rollback turns a running job back, or else undoes an earlier one. Like any job this runs under systemd, so
// the console may be lost too.
func (a agent) rollback(ctx context.Context, out io.Writer, chosen chooseBackup) error {
	id, err := a.startRollback(ctx, chosen)
	if err != nil {
		return err
	}
	if id == "" {
		return a.describeBackup(out)
	}
	fmt.Fprintf(out, "Rolling back in job %s, which goes on if this command is interrupted.\n", id)

	var last job.Journal
	err = a.follow(ctx, id, func(journal job.Journal) error {
		if n := len(journal.Steps); n > len(last.Steps) && strings.HasPrefix(journal.Steps[n-1].Name, "Rollback") {
			fmt.Fprintln(out, "Step", journal.Steps[n-1].Name)
		}
		if waiting := journal.RollbackFailure; journal.State == job.Running && waiting != nil && last.RollbackFailure == nil {
			fmt.Fprintln(out, "Waiting:", waiting.Message)
		}
		last = journal
		return nil
	}, io.Discard)
	switch {
	case err != nil:
		return err
	case !last.Changed:
		fmt.Fprintln(out, "The upgrade was stopped before it had changed anything.")
		return a.describeBackup(out)
	case !last.RolledBack:
		describeEnd(out, last)
		return errors.New("the rollback has failed: read \"inplace-agent logs\", correct the cause and run it again")
	}
	for _, warning := range last.Facts.Warnings {
		fmt.Fprintln(out, "Warning:", warning.Message)
	}
	return a.describeBackup(out)
}

// startRollback returns the job to follow, or "" if the node is rolled back already.
func (a agent) startRollback(ctx context.Context, chosen chooseBackup) (string, error) {
	if err := systemd.Require(a.host); err != nil {
		return "", err
	}
	release, err := store.Admission.Acquire(ctx, a.host)
	if err != nil {
		return "", err
	}
	defer release()

	records, damaged, err := a.store.Salvage()
	if err != nil {
		return "", err
	}
	for _, record := range records {
		if record.Journal.State == job.Running && store.ChangesNode(record.Job.Kind) {
			if turned, err := a.turnBack(ctx, record); turned || err != nil {
				return record.Job.ID, err
			}
		}
	}

	b, err := chosen(a.host)
	switch {
	case err != nil:
		return "", err
	case b == nil || !b.Used():
		return "", errors.New("there is nothing to roll back: no upgrade has changed this node since it last had a backup taken")
	}
	j := job.Job{Format: job.Format, NodeName: b.NodeName, Role: b.Role, Version: b.Target, TimeoutSeconds: int64(steps.RollbackTimeout.Seconds())}
	for _, record := range damaged {
		j.ID, j.Kind = record.ID, job.Upgrade
		if err := a.stopAgents(ctx, j.ID); err != nil {
			return "", err
		}
		if err := a.store.Bury(j, failure.Of(failure.Classify(job.JournalDamaged, record.Cause))); err != nil {
			return "", err
		}
	}
	if b.RolledBack {
		return "", nil
	}
	j.ID, j.Kind, j.KeepsVersion = "rollback-"+strings.ToLower(rand.Text()[:6]), job.Rollback, b.Maintenance
	return j.ID, a.create(ctx, j)
}

// turnBack sees to it that a running job ends in a rollback. It reports false if the job has ended meanwhile.
func (a agent) turnBack(ctx context.Context, record store.Record) (bool, error) {
	id := record.Job.ID
	if record.Job.Kind == job.Rollback || record.Journal.Failure != nil {
		return true, nil // Whoever follows it revives it, if need be.
	}
	if err := a.store.RequestRollback(id); err != nil {
		return false, err
	}
	if err := a.stopAgents(ctx, id); err != nil {
		return false, err
	}
	if journal, err := a.store.Journal(id); err != nil || journal.State != job.Running {
		return false, err
	}
	return true, a.start(ctx, id)
}

// stopAgents ends whichever unit runs a job, with its kubeadm.
func (a agent) stopAgents(ctx context.Context, id string) error {
	if err := systemd.Stop(ctx, a.host, systemd.JobUnit(id)); err != nil {
		return err
	}
	return systemd.Stop(ctx, a.host, bootUnit)
}
