package agent

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	followInterval = 100 * time.Millisecond
	// maxRevivals bounds how often one connection starts a job that systemd has given up.
	maxRevivals = 3
)

// follow reports a job's journal whenever it changes, until the job ends, and writes an empty line now and then.
func (a agent) follow(ctx context.Context, id string, changed func(job.Journal) error, heartbeats io.Writer) error {
	var (
		reported  job.Journal
		heartbeat time.Time
		revivals  int
	)
	for {
		journal, err := a.store.Journal(id)
		if err != nil {
			return err
		}
		// The job's own agent does this too, but whoever hears of the end may count on it.
		if journal.State != job.Running {
			if err := a.dropCredentials(ctx); err != nil {
				return err
			}
		}
		if !reflect.DeepEqual(journal, reported) {
			if err := changed(journal); err != nil {
				return err
			}
			reported = journal
		}
		if journal.State != job.Running {
			return nil
		}

		if now := a.host.Now(); now.Sub(heartbeat) >= wire.HeartbeatInterval {
			heartbeat = now
			// Writing is also how this process learns that nobody listens any more.
			if _, err := io.WriteString(heartbeats, "\n"); err != nil {
				return err
			}
			revived, err := a.revive(ctx, id)
			if err != nil {
				return err
			}
			if revived {
				if revivals++; revivals > maxRevivals {
					return errors.Errorf("the agent keeps dying in job %s: see journalctl -u %s", id, systemd.JobUnit(id))
				}
			}
		}
		if err := a.host.Sleep(ctx, followInterval); err != nil {
			return err
		}
	}
}

// revive starts an unfinished job again if no agent works on it.
func (a agent) revive(ctx context.Context, id string) (bool, error) {
	release, err := store.Admission.Acquire(ctx, a.host)
	if err != nil {
		return false, err
	}
	defer release()

	if alive, err := a.alive(ctx, id); alive || err != nil {
		return false, err
	}
	if journal, err := a.store.Journal(id); err != nil || journal.State != job.Running {
		return false, err
	}
	return true, a.start(ctx, id)
}

func report(out io.Writer, journal job.Journal) error {
	payload, err := json.Marshal(journal)
	if err != nil {
		return err
	}
	return wire.WriteFrame(out, payload)
}
