package clusterupgrade

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

// An observation reads every Machine and Node, and a large cluster changes all the time. So its upgrade rests between
// observations, in proportion to its size, and deals at once with all that has happened meanwhile. That makes its cost
// for each second the same at any size, and no decision rests on anything but a fresh observation.
const (
	restPerMachine = 3 * time.Millisecond

	// smallCluster has so many Machines at most, and never rests.
	smallCluster = 20
)

// restAfter is no time after an action that the next one follows at once, as in a hand-back. It is pure.
func restAfter(taken action, machines int) time.Duration {
	if machines <= smallCluster || (taken != nothing && taken != drainMachine && taken != upgradeMachine) {
		return 0
	}
	return time.Duration(machines) * restPerMachine
}

func (r *Reconciler) rest(s *scope, taken action) {
	machines := len(s.machines)
	if s.snapshot != nil {
		machines = len(s.snapshot.Machines)
	}
	if rest := restAfter(taken, machines); rest > 0 {
		r.rests.Set(client.ObjectKeyFromObject(s.upgrade), time.Now().Add(rest), rest)
	}
}

// restLeft is not positive once the rest is over.
func (r *Reconciler) restLeft(key client.ObjectKey) time.Duration {
	if until, resting := r.rests.Get(key); resting {
		return time.Until(until.(time.Time))
	}
	return 0
}

// observeSize refuses a Cluster that is too large before it is read. One that grows past the limit later is refused
// like any other that is not supported.
func (r *Reconciler) observeSize(ctx context.Context, s *scope) error {
	if s.started {
		return nil
	}
	machines, err := capi.CountMachines(ctx, r.cached, s.cluster)
	s.refusals = append(s.refusals, preflight.Size(s.cluster, machines)...)
	return err
}
