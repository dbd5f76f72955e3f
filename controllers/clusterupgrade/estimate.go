package clusterupgrade

import (
	"cmp"
	"maps"
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// workerMethod stands for the method of a machine that has no choice of one.
const workerMethod inplacev1.Method = ""

// A machine's turn leaves out the phases in which it waits for the rest of the cluster.
var (
	stagingPhases = []inplacev1.MachineUpgradePhase{inplacev1.MachineUpgradeInspecting, inplacev1.MachineUpgradeStaging}
	turnPhases    = []inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeChecking, inplacev1.MachineUpgradeDraining, inplacev1.MachineUpgradeUpgrading, inplacev1.MachineUpgradeVerifying,
	}
)

// timeLeft estimates how long the upgrade takes from now if nothing gets in its way. It is pure.
func (s *situation) timeLeft(hops []inplacev1.Hop) time.Duration {
	// Machines are staged together.
	var staging, left time.Duration
	for _, m := range s.machines {
		if m.Status.Phase == "" || slices.Contains(stagingPhases, m.Status.Phase) {
			staging = max(staging, rest(summary.UsualStaging, s.timeIn(m, stagingPhases)))
		}
	}
	staging += time.Duration(len(destinations(s.later))) * summary.UsualStaging
	for _, work := range s.workLeft() {
		left += work.Takes()
	}
	for _, hop := range hops {
		if !hop.HandedBack {
			left += summary.UsualHandBack
		}
	}
	return staging + left
}

type hopKey struct{ pool, to string }

// workLeft sorts the machines' turns into their hops.
func (s *situation) workLeft() map[hopKey]*summary.Work {
	expected, all := s.expectedTurns(), map[hopKey]*summary.Work{}
	of := func(pool, to string) *summary.Work {
		key := hopKey{pool, to}
		if all[key] == nil {
			all[key] = &summary.Work{Pace: s.pools[pool].pace}
		}
		return all[key]
	}
	for _, m := range s.earlier {
		of(m.Spec.Pool, m.Spec.Version).Done++
	}
	for name, m := range s.machines {
		switch work := of(m.Spec.Pool, m.Spec.Version); {
		case verified(m):
			work.Done++
		case !ended(m) && !m.Status.NothingDue:
			left := rest(expected[s.methodOf(m)], s.timeIn(m, turnPhases))
			work.Turns = append(work.Turns, summary.Turn{Left: left, FailureDomain: s.members[name].failureDomain, InFlight: inFlight(m)})
		}
	}
	for _, hop := range s.later {
		work := of(hop.Pool, hop.To.String())
		for _, name := range hop.Machines {
			if m := s.machines[name]; m == nil || m.Spec.Version != hop.To.String() {
				work.Turns = append(work.Turns, summary.Turn{Left: expected[s.likelyMethod(hop.Role)], FailureDomain: s.members[name].failureDomain})
			}
		}
	}
	return all
}

// expectedTurns returns how long one machine takes by each method: as this upgrade's own have, or else as usual.
func (s *situation) expectedTurns() map[inplacev1.Method]time.Duration {
	turns := map[inplacev1.Method][]time.Duration{}
	for _, m := range slices.AppendSeq(slices.Clone(s.earlier), maps.Values(s.machines)) {
		if took := s.timeIn(m, turnPhases); verified(m) && took > 0 {
			turns[s.methodOf(m)] = append(turns[s.methodOf(m)], took)
		}
	}
	expected := map[inplacev1.Method]time.Duration{workerMethod: cmp.Or(median(turns[workerMethod]), summary.UsualTurn(plan.Worker, ""))}
	for _, method := range []inplacev1.Method{inplacev1.MethodOneRestart, inplacev1.MethodStock} {
		expected[method] = cmp.Or(median(turns[method]), summary.UsualTurn(plan.ControlPlane, method))
	}
	return expected
}

// likelyMethod returns the method of a machine whose hop has no MachineUpgrade yet.
func (s *situation) likelyMethod(role plan.Role) inplacev1.Method {
	if role == plan.Worker {
		return workerMethod
	}
	return cmp.Or(s.method, inplacev1.MethodOneRestart)
}

// methodOf returns the method that the machine has used, or is expected to.
func (s *situation) methodOf(m *inplacev1.MachineUpgrade) inplacev1.Method {
	switch {
	case !m.Spec.ControlPlane:
		return workerMethod
	case m.Status.Method != "":
		return m.Status.Method
	case slices.ContainsFunc(m.Status.Warnings, func(f inplacev1.Finding) bool { return f.Check == job.StockMethod }):
		return inplacev1.MethodStock
	default:
		return s.likelyMethod(plan.ControlPlane)
	}
}

// timeIn returns how long the machine has spent in those phases so far.
func (s *situation) timeIn(m *inplacev1.MachineUpgrade, phases []inplacev1.MachineUpgradePhase) (spent time.Duration) {
	for _, timing := range m.Status.Timings {
		switch {
		case timing.Step != "" || !slices.Contains(phases, timing.Phase):
		case timing.Duration != nil:
			spent += timing.Duration.Duration
		default:
			spent += max(s.now.Sub(timing.StartedAt.Time), 0)
		}
	}
	return spent
}

// rest takes work that is overdue to be nearly done.
func rest(expected, spent time.Duration) time.Duration { return max(expected-spent, expected/10) }

// median is 0 of none. Unlike a mean, it is not thrown by one long drain.
func median(durations []time.Duration) time.Duration {
	if len(durations) == 0 {
		return 0
	}
	slices.Sort(durations)
	return (durations[(len(durations)-1)/2] + durations[len(durations)/2]) / 2
}
