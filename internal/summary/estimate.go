package summary

import (
	"cmp"
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// What is expected until an upgrade's own machines show better. docs/performance.md has the measurements.
const (
	UsualStaging  = 30 * time.Second
	UsualHandBack = 5 * time.Second
)

// UsualTurn is how long one machine takes, from its drain to its verification.
func UsualTurn(role plan.Role, method inplacev1.Method) time.Duration {
	switch {
	case role == plan.Worker:
		return 15 * time.Second
	case cmp.Or(method, inplacev1.MethodOneRestart) == inplacev1.MethodOneRestart:
		return 35 * time.Second
	default:
		return 3 * time.Minute
	}
}

// Estimate is how long the hops take if nothing gets in their way. turn says how long one machine does.
func (r Rollout) Estimate(turn func(plan.Role) time.Duration) (total time.Duration) {
	domains := map[string]string{}
	for _, machine := range r.Snapshot.Machines {
		domains[machine.Name] = machine.Spec.FailureDomain
	}
	for i, hop := range r.Hops {
		// Machines are staged together for each version.
		if i == 0 || !hop.To.Equal(r.Hops[i-1].To) {
			total += UsualStaging
		}
		work := Work{Pace: r.Rules.Pace(r.Snapshot.Pool(hop.Pool))}
		for _, name := range hop.Machines {
			work.Turns = append(work.Turns, Turn{Left: turn(hop.Role), FailureDomain: domains[name]})
		}
		total += work.Takes() + UsualHandBack
	}
	return total
}

// Work is what is left of one hop's machines.
type Work struct {
	rollout.Pace
	Turns []Turn

	// Done counts the machines that have had their turn.
	Done int
}

// Turn is what is left of one machine's.
type Turn struct {
	Left          time.Duration
	FailureDomain string
	InFlight      bool
}

// Takes is how long the work does at its pace: the canaries, their soak, and then the rest.
func (w Work) Takes() time.Duration {
	turns := slices.SortedFunc(slices.Values(w.Turns), func(a, b Turn) int {
		switch {
		case a.InFlight == b.InFlight:
			return cmp.Or(cmp.Compare(a.FailureDomain, b.FailureDomain), cmp.Compare(a.Left, b.Left))
		case a.InFlight:
			return -1
		default:
			return 1
		}
	})
	if canaries := w.Canaries - w.Done; canaries > 0 && canaries < len(turns) && !turns[canaries].InFlight {
		return w.inWaves(turns[:canaries]) + w.Soak + w.inWaves(turns[canaries:])
	}
	return w.inWaves(turns)
}

// inWaves takes the failure domains one after another, and deals each one's turns out to the places that the pace has.
func (w Work) inWaves(turns []Turn) (total time.Duration) {
	domains := map[string][]time.Duration{}
	for _, turn := range turns {
		domains[turn.FailureDomain] = append(domains[turn.FailureDomain], turn.Left)
	}
	for _, domain := range domains {
		places := make([]time.Duration, min(max(w.MaxUnavailable, 1), len(domain)))
		for i, left := range domain {
			places[i%len(places)] += left
		}
		total += slices.Max(places)
	}
	return total
}
