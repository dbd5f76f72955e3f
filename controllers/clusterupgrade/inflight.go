package clusterupgrade

import (
	"fmt"
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

// drainedPatience is how long a drained worker waits for an obstacle to go, before it is put back into service.
const drainedPatience = 5 * time.Minute

// onlyFollows reports whether the machines in flight leave nothing to decide, so that the clusters need not be read:
// nothing else may start, and none of them waits for the word. An API server may be away meanwhile. It is pure.
func (s *situation) onlyFollows(atFullPace func(inFlight int) bool) bool {
	flying := s.machines.named(s.machines.where(inFlight))
	switch {
	case len(flying) == 0, !flying[0].Spec.ControlPlane && !atFullPace(len(flying)):
		return false
	case len(flying) == len(s.machines.where(committed)):
		return true
	case flying[0].Spec.ControlPlane, s.hold.State != capi.Unheld, s.cancelled, s.showsObstacle, len(s.hookFindings()) > 0:
		return false
	default:
		// It takes the plan to say whether trouble with one machine stops the drain of another.
		return len(s.machines.where(func(m *inplacev1.MachineUpgrade) bool {
			progress := outcome.Of(m)
			return progress.Stalled || (inFlight(m) && progress.Reason != string(m.Status.Phase)) ||
				(m.Spec.Goal == inplacev1.GoalDrain && m.Status.Phase == inplacev1.MachineUpgradeDrained)
		})) == 0
	}
}

// whileInFlight follows the machines that are being upgraded, and starts more where the pace has room. It is pure.
func whileInFlight(s *situation, flying []string) decision {
	// The first machine's message stands for all, and a blocked drain is the one that a person can help.
	if i := slices.IndexFunc(flying, func(name string) bool { return outcome.Of(s.machines[name]).Reason == machineupgrades.DrainBlocked }); i > 0 {
		flying = slices.Concat(flying[i:], flying[:i])
	}
	var next decision
	for i, name := range flying {
		switch own := follow(s, s.machines[name]); {
		case own.action != nothing && own.action == next.action:
			next.machines = append(next.machines, name)
		case next.action != nothing:
		case i == 0, own.action != nothing, own.Stalled && !next.Stalled:
			next = own
		}
	}
	if next.action != nothing {
		return next
	}
	if s.planned && s.hold.State == capi.Unheld {
		if more := whileUnheld(s); slices.Contains([]action{stage, discard, runHooks, drainMachine}, more.action) {
			return more
		}
	}
	if len(flying) > 1 {
		next.Message = fmt.Sprintf("%d Machines are in flight. %s", len(flying), next.Message)
	}
	return next
}

// follow decides for one machine in flight, and gives the word once it is drained.
func follow(s *situation, m *inplacev1.MachineUpgrade) decision {
	name, progress := m.Spec.MachineName, outcome.Of(m)
	if s.skipped[name] && !m.Spec.ControlPlane && !told(m) {
		if !committed(m) {
			return stopping(name)
		} else if progress.Stalled {
			return do(abandonMachines, inplacev1.ClusterUpgradeWaiting, "Stopping", "Letting go of "+describe([]string{name})+", which is skipped.").on(name)
		}
	}
	if m.Spec.Goal == inplacev1.GoalDrain {
		// Inside the control plane's hop a cancel changes nothing. Before it, no obstacle is worth a hold.
		untouched := s.hold.State == capi.Paused && ((s.planned && !s.insideControlPlaneHop()) || (!s.planned && s.heldInVain))
		lost := progress.Stalled && m.Status.Phase == inplacev1.MachineUpgradeChecking
		drained := m.Status.Phase == inplacev1.MachineUpgradeDrained
		finding, found := s.blocker()
		switch {
		case s.cancelled && (untouched || s.hold.State == capi.Unheld), untouched && (lost || (drained && found)):
			return stopping(name)
		case s.hold.State == capi.Unheld && s.changeFailed():
			// What has broken one node may break this one, which is still as it was.
			return stopping(name)
		case s.hold.State == capi.Unheld && (s.closed || s.suspended) && (lost || progress.Reason == preflight.RemediatingCheck):
			// Its drain would begin whenever the obstacle has gone.
			return stopping(name)
		case s.hold.State == capi.Unheld && drained && found && s.now.Sub(m.Status.PhaseSince.Time) > drainedPatience:
			return stopping(name)
		case drained && found:
			return s.orAbandon(blocked(finding))
		case drained:
			return do(upgradeMachine, inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", progress.Message).on(name)
		}
	}

	next := wait(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", fmt.Sprintf("Machine/%s: starting.", name))
	if progress.Stalled {
		next.Outcome = outcome.Stalled(progress.Reason, progress.Message)
		if s.hold.State == capi.Paused || committed(m) {
			return s.orAbandon(next)
		}
	} else if progress.Reason != string(inplacev1.MachineUpgradeStaged) {
		next.Message = progress.Message
	}
	return next
}
