package steps

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const renewalFile = wire.StateDir + "/certificates.json"

// renewal is the node's last change of certificates. It holds what the node no longer shows once files are new.
type renewal struct {
	JobID     string        `json:"jobID"`
	StartedAt time.Time     `json:"startedAt"`
	Chores    []job.Chore   `json:"chores,omitempty"`
	Validity  time.Duration `json:"validity,omitempty"`

	// Lapsed is true if expired certificates had broken the node, and EtcdLapsed if its member of etcd too.
	Lapsed     bool `json:"lapsed,omitempty"`
	EtcdLapsed bool `json:"etcdLapsed,omitempty"`
	// Peers are the client URLs of etcd's other members, as far as its own could tell.
	Peers []string `json:"peers,omitempty"`

	// Before are the IDs of the containers that ran before the first file was written, and Stale of those that ran
	// after the last. Stale is nil until then. Going by IDs, no interruption leads to a second restart.
	Before []string `json:"before"`
	Stale  []string `json:"stale"`

	// Awaits are the members of etcd for want of which the node could not be seen healthy.
	Awaits []string `json:"awaits,omitempty"`
}

// lastRenewal returns the zero value if there is none that can be read.
func (w *Work) lastRenewal() (r renewal) {
	if data, err := host.ReadFile(w.host, renewalFile); err != nil || json.Unmarshal(data, &r) != nil {
		return renewal{}
	}
	return r
}

// withRenewal makes a step of a function, which does nothing if kubeadm's upgrade has left nothing to do.
func (w *Work) withRenewal(step func(context.Context, *backup.Backup, renewal) error) func(context.Context) error {
	return w.needsBackup(func(ctx context.Context, b *backup.Backup) error {
		switch r := w.lastRenewal(); {
		case r.JobID != w.job.ID:
			return errors.Errorf("%s is lost or damaged", renewalFile)
		case len(r.Chores) == 0:
			return nil
		default:
			return step(ctx, b, r)
		}
	})
}

func (w *Work) beginRenewal(ctx context.Context, b *backup.Backup, chores []job.Chore) error {
	if w.job.Kind == job.Upgrade {
		left, err := w.surveyCertificates(ctx)
		if err != nil {
			return err
		}
		// The backup has only what was due when the job began.
		chores = slices.DeleteFunc(left.chores, func(chore job.Chore) bool { return !hasChore(chores, chore.Name) })
	}
	pki, err := w.node.PKI()
	if err != nil {
		return err
	}
	r := renewal{
		JobID: w.job.ID, StartedAt: w.host.Now().UTC(), Chores: chores, Validity: w.certificateValidity(ctx), Lapsed: w.lapsed(),
		EtcdLapsed: slices.ContainsFunc(pki, func(c node.Certificate) bool { return c.Reader == node.Etcd && w.hasExpired(c) }),
	}
	if member, _ := w.node.EtcdMember(); member != nil && !r.EtcdLapsed {
		r.Peers, _ = w.node.EtcdPeers(ctx, member) // It is asked again before it is stopped.
	}
	if r.Before, err = w.containerIDs(ctx, b); err != nil {
		return err
	}
	return w.store.WriteJSON(renewalFile, r)
}

// containerIDs are never nil.
func (w *Work) containerIDs(ctx context.Context, b *backup.Backup) ([]string, error) {
	ids := []string{}
	containers, err := w.running(ctx, b)
	for _, container := range containers {
		ids = append(ids, container.ID)
	}
	return ids, err
}

// running waits for the runtime, which after a reboot may be slower than the agent.
func (w *Work) running(ctx context.Context, b *backup.Backup) (containers []host.Container, _ error) {
	err := w.await(ctx, func() error {
		runtime, err := w.host.Runtime(b.RuntimeEndpoint)
		if err != nil {
			return err
		}
		defer runtime.Close()
		containers, err = runtime.Containers(ctx)
		return err
	})
	return containers, err
}
