package clusterupgrade

import (
	"cmp"
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// workerMethod stands for the method of a machine that has no choice of one.
const workerMethod inplacev1.Method = ""

// What is expected until this upgrade's own machines show better.
const (
	usualStaging  = 30 * time.Second
	usualHandBack = 5 * time.Second
)

var usualTurn = map[inplacev1.Method]time.Duration{
	inplacev1.MethodOneRestart: 35 * time.Second,
	inplacev1.MethodStock:      3 * time.Minute,
	workerMethod:               15 * time.Second,
}

// A machine's turn leaves out the phases in which it waits for the rest of the cluster.
var (
	stagingPhases = []inplacev1.MachineUpgradePhase{inplacev1.MachineUpgradeInspecting, inplacev1.MachineUpgradeStaging}
	turnPhases    = []inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeChecking, inplacev1.MachineUpgradeDraining, inplacev1.MachineUpgradeUpgrading, inplacev1.MachineUpgradeVerifying,
	}
)

// timeLeft estimates how long the upgrade takes from now if nothing gets in its way. It is pure.
func (s *situation) timeLeft(hops []inplacev1.Hop) time.Duration {
	turns := map[inplacev1.Method][]time.Duration{}
	for _, m := range s.machines {
		if took := s.timeIn(m, turnPhases); verified(m) && took > 0 {
			turns[s.methodOf(m)] = append(turns[s.methodOf(m)], took)
		}
	}
	expected := map[inplacev1.Method]time.Duration{}
	for method, usual := range usualTurn {
		expected[method] = cmp.Or(median(turns[method]), usual)
	}

	// Machines are staged together, and upgraded one after another.
	var staging, left time.Duration
	for _, m := range s.machines {
		if verified(m) || ended(m) {
			continue
		}
		if m.Status.Phase == "" || slices.Contains(stagingPhases, m.Status.Phase) {
			staging = max(staging, rest(usualStaging, s.timeIn(m, stagingPhases)))
		}
		left += rest(expected[s.methodOf(m)], s.timeIn(m, turnPhases))
	}
	for _, hop := range hops {
		if !hop.HandedBack {
			left += usualHandBack
		}
	}
	return staging + left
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
		return cmp.Or(s.method, inplacev1.MethodOneRestart)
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
