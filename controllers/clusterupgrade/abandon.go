package clusterupgrade

import (
	"fmt"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

// toLetGo reports whether an abandon has yet to tell the MachineUpgrade to stop. A node that is at work and can
// be heard is left to finish or roll back.
func toLetGo(m *inplacev1.MachineUpgrade) bool {
	return !atRest(m) && !cleaningUp(m) && m.Spec.Goal != inplacev1.GoalAbandon && (!committed(m) || outcome.Of(m).Stalled)
}

func letGo(s *situation) decision {
	names := s.machines.where(toLetGo)
	return do(abandonMachines, inplacev1.ClusterUpgradeWaiting, "Stopping", "Letting go of "+describe(names)+".").on(names...)
}

// abandonHold ends a hop where it stands. It asks nothing of the workload cluster, which may be why.
func abandonHold(s *situation) decision {
	held := s.pools[s.hold.Pool]
	switch {
	case s.awaitedPause != "" && (held.touched || !held.controlPlane):
		return afterStopping(s, s.awaitPause(inplacev1.ClusterUpgradeHandingBack))
	case held.controlPlane && !held.touched:
		return afterStopping(s, giveBack(retreat))
	default:
		return afterStopping(s, handBack(s, true))
	}
}

// orAbandon adds the last resort to the message of an obstacle that a cancel would not get past.
func (s *situation) orAbandon(next decision) decision {
	switch {
	case s.abandoned, next.Reason == preflight.NotInClassCheck: // Cluster API's webhook would refuse an abandon's writes too.
	case next.Reason == preflight.ClassChangesCheck, next.Reason == preflight.UnpredictableCheck:
		next.Message += " " + s.howToAbandon + " That replaces all Machines whose templates the class changes, workers too."
	default:
		next.Message += " " + s.howToAbandon
	}
	return next
}

// withdrawn ends an upgrade that a person has stopped.
func (s *situation) withdrawn(when string) decision {
	switch {
	case s.abandoned:
		next := cancelled("the upgrade was abandoned" + when)
		next.Reason = "Abandoned"
		for _, p := range s.pools {
			if p.controlPlane && p.touched && len(p.remaining) > 0 {
				next.Message += fmt.Sprintf(" Cluster API now replaces %s. It waits for one that is dead, so delete that Machine unless a MachineHealthCheck does.", describe(p.remaining))
			}
		}
		return next
	case s.successor != "":
		return cancelled(fmt.Sprintf("the request was withdrawn%s, in favour of one for %q", when, s.successor))
	default:
		return cancelled("the request was withdrawn" + when)
	}
}
