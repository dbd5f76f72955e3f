package agent

import (
	"context"
	"encoding/json"
	"io"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// submit admits the job on standard input unless the node knows it, and follows it to its end.
func (a agent) submit(ctx context.Context, in io.Reader, out io.Writer) error {
	data, err := io.ReadAll(io.LimitReader(in, wire.MaxBytes+1))
	if err != nil {
		return errors.Wrap(err, "failed to read the job")
	}
	if len(data) > wire.MaxBytes {
		return refuse(out, "", failure.Errorf(job.InvalidJob, "the job is larger than %d bytes", wire.MaxBytes))
	}
	j, err := job.Parse(data)
	if err != nil {
		var header struct{ ID string }
		_ = json.Unmarshal(data, &header) // The refusal names the job if anything can.
		return refuse(out, header.ID, failure.Classify(job.InvalidJob, err))
	}

	if err := a.admit(ctx, j); err != nil {
		// Any other error may have come after the job was recorded, and must not pass for its end.
		known, doubt := a.store.Has(j.ID)
		if reason := failure.Of(err).Reason; reason == job.NodeBusy || reason == job.UnsupportedHost || (reason == job.DiskFull && !known && doubt == nil) {
			return refuse(out, j.ID, err)
		}
		return err
	}
	return a.follow(ctx, j.ID, func(journal job.Journal) error { return report(out, journal) }, out)
}

// refuse answers with a journal that is never stored, so that the same ID can be delivered again.
func refuse(out io.Writer, id string, cause error) error {
	return report(out, job.Journal{Format: job.Format, JobID: id, State: job.Failed, Failure: failure.Of(cause)})
}
