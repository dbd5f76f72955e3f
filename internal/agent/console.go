package agent

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// status lists the node's jobs and describes one of them, by default the newest.
func (a agent) status(out io.Writer, id string) error {
	records, err := a.store.List()
	if err != nil {
		return err
	}
	chosen, err := choose(records, id)
	if err != nil {
		return err
	}
	if id != "" {
		records = []store.Record{chosen}
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "JOB\tKIND\tVERSION\tSTATE\tCHANGED THE NODE")
	for _, r := range records {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%t\n", r.Job.ID, r.Job.Kind, r.Job.Version, r.Journal.State, r.Journal.Changed)
	}
	fmt.Fprintf(table, "\nSTEP OF %s\tSTARTED\tTOOK\n", chosen.Job.ID)
	for _, step := range chosen.Journal.Steps {
		fmt.Fprintf(table, "%s\t%s\t%s\n", step.Name, step.StartedAt.Format(time.RFC3339), took(step))
	}
	if f := chosen.Journal.Failure; f != nil {
		fmt.Fprintf(table, "\n%s: %s\n", f.Reason, f.Message)
	}
	return table.Flush()
}

func took(step job.Step) string {
	if step.FinishedAt.IsZero() {
		return "unfinished"
	}
	return step.FinishedAt.Sub(step.StartedAt).Round(100 * time.Millisecond).String()
}

// logs prints the log of a job, by default the newest.
func (a agent) logs(out io.Writer, id string) error {
	// A named job's log must stay within reach when some record is damaged.
	if id == "" {
		records, err := a.store.List()
		if err != nil {
			return err
		}
		newest, err := choose(records, "")
		if err != nil {
			return err
		}
		id = newest.Job.ID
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
