package agent

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// status lists the node's jobs and describes one of them, by default the newest.
func (a agent) status(out io.Writer, id string) error {
	records, damaged, err := a.store.Salvage()
	if err != nil {
		return err
	}
	var damage error
	if len(damaged) > 0 {
		damage = damaged[0]
	}
	chosen, err := choose(records, id)
	if err != nil {
		return cmp.Or(damage, err)
	}
	if id != "" {
		records = []store.Record{chosen}
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "JOB\tKIND\tVERSION\tSTATE\tCHANGED THE NODE")
	for _, r := range records {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%t\n", r.Job.ID, r.Job.Kind, r.Job.Version, state(r.Journal), r.Journal.Changed)
	}
	fmt.Fprintf(table, "\nSTEP OF %s\tSTARTED\tTOOK\n", chosen.Job.ID)
	for _, step := range chosen.Journal.Steps {
		fmt.Fprintf(table, "%s\t%s\t%s\n", step.Name, step.StartedAt.Format(time.RFC3339), took(step))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	describeEnd(out, chosen.Journal)
	return cmp.Or(damage, a.describeBackup(out))
}

func state(journal job.Journal) string {
	switch {
	case journal.State == job.Running && journal.Failure != nil:
		return "Rolling back"
	case journal.State == job.Failed && journal.RolledBack:
		return "Failed, rolled back"
	default:
		return string(journal.State)
	}
}

func describeEnd(out io.Writer, journal job.Journal) {
	if f := journal.Failure; f != nil {
		fmt.Fprintf(out, "\n%s: %s\n", f.Reason, f.Message)
		for _, line := range f.Log {
			fmt.Fprintln(out, ">", line)
		}
	}
	if f := journal.RollbackFailure; f != nil {
		fmt.Fprintf(out, "\nThe rollback has not succeeded. %s: %s\n", f.Reason, f.Message)
	}
}

func (a agent) describeBackup(out io.Writer) error {
	b, err := backup.Last(a.host)
	switch {
	case b == nil || !b.Used():
	case b.Maintenance:
		describeMaintenance(out, b)
	case b.Unfinished:
		fmt.Fprintf(out, "\nThe node is between %s and %s. \"inplace-agent rollback\" returns it to %[1]s.\n", b.Kubelet, b.Target)
	case b.RolledBack:
		fmt.Fprintf(out, "\nThe node was rolled back from %s to %s.\n", b.Target, b.Kubelet)
	default:
		fmt.Fprintf(out, "\nThe node was upgraded to %s. \"inplace-agent rollback\" returns it to %s.\n", b.Target, b.Kubelet)
	}
	if b != nil && b.PackagesBegun {
		fmt.Fprintln(out, "Packages of the operating system are never rolled back.")
	}
	return err
}

func describeMaintenance(out io.Writer, b *backup.Backup) {
	switch {
	case b.Unfinished:
		fmt.Fprintf(out, "\nThe maintenance of job %s is unfinished. \"inplace-agent rollback\" undoes it.\n", b.JobID)
	case b.RolledBack:
		fmt.Fprintf(out, "\nThe maintenance of job %s was rolled back.\n", b.JobID)
	default:
		fmt.Fprintf(out, "\nThe node has had maintenance in job %s. \"inplace-agent rollback\" undoes it.\n", b.JobID)
	}
}

func took(step job.Step) string {
	if step.FinishedAt.IsZero() {
		return "unfinished"
	}
	return step.FinishedAt.Sub(step.StartedAt).Round(100 * time.Millisecond).String()
}

// logs prints the log of a job, by default the newest.
func (a agent) logs(out io.Writer, id string) error {
	if id == "" {
		records, damaged, err := a.store.Salvage()
		if err != nil {
			return err
		}
		// No job is taken after a damaged one, which is therefore the one of interest.
		if len(damaged) > 0 {
			id = damaged[0].ID
		} else if newest, err := choose(records, ""); err != nil {
			return err
		} else {
			id = newest.Job.ID
		}
	}
	log, err := a.store.ReadLog(id)
	if err != nil {
		return errors.Wrapf(err, "failed to read the log of job %s", id)
	}
	_, err = out.Write(log)
	return err
}

func choose(records []store.Record, id string) (store.Record, error) {
	if len(records) == 0 {
		return store.Record{}, errors.New("no job has run on this node")
	}
	for _, record := range slices.Backward(records) {
		if id == "" || record.Job.ID == id {
			return record, nil
		}
	}
	return store.Record{}, errors.Errorf("this node has no job %q", id)
}
