package clusterupgrade

import (
	"fmt"
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// holdPatience is how long Cluster API may take to answer a step of a hold before we ask for a person.
const holdPatience = 3 * time.Minute

// whileArmed pauses the Cluster, if the reason for the hold still stands.
func whileArmed(s *situation) decision {
	next := whileUnheld(s)
	if next.action == arm && next.pool == s.hold.Pool {
		next.action = pause
	} else {
		next = do(endHold, inplacev1.ClusterUpgradeWaiting, "Releasing", "Disarming the guard, since the hop cannot start.")
	}
	return next
}

func whilePaused(s *situation) decision {
	held := s.pools[s.hold.Pool]
	if !s.planned && s.cancelled && s.heldInVain {
		return giveBack(release)
	}
	if !s.planned {
		finding, _ := s.blocker()
		return s.orAbandon(blocked(finding))
	}
	if s.awaitedPause != "" {
		return s.awaitPause(holdPhase(held))
	}

	if !held.controlPlane {
		return handBack(s, s.givenUp())
	}
	switch next, pending := s.together(s.nextAfterMachines()...); {
	case pending && len(held.remaining) == 0 && (next.Stalled || next.phase == inplacev1.ClusterUpgradeWaiting):
		return handBack(s, s.givenUp()) // What stands in a hook's way is no reason to keep the hold.
	case pending && next.Stalled:
		return s.orAbandon(next)
	case pending:
		return next
	case len(held.remaining) == 0:
		return handBack(s, s.givenUp())
	default:
		return nextInControlPlane(s, held)
	}
}

// nextInControlPlane starts the held control plane's next machine, or gives up a hold in which none has changed.
func nextInControlPlane(s *situation, held pool) decision {
	next, pending := prepare(s)
	if !pending {
		var names []string
		if names, next = s.admit(s.hops[0]); len(names) > 0 && (held.touched || !s.cancelled) {
			if next = beginTurns(s, s.hops[0], names); !next.Stalled {
				return next
			}
		}
	}
	switch {
	case !held.touched:
		return retreatOnceRecovered(s)
	case next.action == nothing && (next.Stalled || next.phase == inplacev1.ClusterUpgradeWaiting):
		return s.orAbandon(next)
	default:
		return next
	}
}

// retreatOnceRecovered keeps from Cluster API what a rollback or maintenance has upset, as a hand-back does for an upgrade.
// What lasts longer is a real fault, which Cluster API should see.
func retreatOnceRecovered(s *situation) decision {
	recent := s.machines.where(func(m *inplacev1.MachineUpgrade) bool {
		return (m.Status.RolledBack || (m.Spec.KeepsVersion && verified(m))) && s.now.Sub(m.Status.PhaseSince.Time) <= holdPatience
	})
	if len(recent) == 0 || len(s.health) == 0 {
		return giveBack(retreat)
	}
	return wait(inplacev1.ClusterUpgradeWaiting, "Releasing",
		fmt.Sprintf("Releasing the Cluster once it has recovered from the restart of %s. Waiting for %s.", describe(recent), s.health[0].Object))
}

// handBack writes the version to the held pool, and then releases it. Regardless skips the precautions in between.
func handBack(s *situation, regardless bool) decision {
	held := s.pools[s.hold.Pool]
	obstacle, found := s.templateBlocker()
	switch {
	case held.unrecorded && held.changesTemplates && found && !s.abandoned:
		return s.orAbandon(blocked(obstacle))
	case held.unrecorded:
		return do(record, inplacev1.ClusterUpgradeHandingBack, "HandingBack", fmt.Sprintf("Writing %s to %s.", s.target, s.hold.Pool))
	case regardless:
	case held.rollout != "" && len(held.remaining) == 0:
		finding := preflight.Rollout(s.hold.Pool, held.rollout)
		finding.Severity = plan.Error
		return blocked(finding)
	case held.controlPlane && len(s.health) > 0:
		// Any node may have suffered from the API servers' restarts, and a MachineHealthCheck would now see it.
		return s.orAbandon(blocked(s.health[0]))
	case held.controlPlane && len(s.starting) > 0:
		// KCP copies each pod's readiness to its Machine, where a MachineHealthCheck may act on it.
		next := wait(inplacev1.ClusterUpgradeHandingBack, "HandingBack",
			fmt.Sprintf("Waiting for the kubelet's first probe of Pod kube-system/%s.", slices.Min(s.starting)))
		next.LookAgain = outcome.Soon
		return next
	}
	return do(release, inplacev1.ClusterUpgradeHandingBack, "HandingBack", fmt.Sprintf("Handing %s back to Cluster API.", s.hold.Pool))
}

// whileReleased keeps the guard until Cluster API has accepted the hand-back.
func whileReleased(s *situation) decision {
	if s.awaitedAcceptance == "" {
		return do(endHold, inplacev1.ClusterUpgradeHandingBack, "HandingBack", fmt.Sprintf("Cluster API has %s back.", s.hold.Pool))
	}
	if s.givenUp() {
		return afterStopping(s, s.withdrawn(" before Cluster API had accepted "+s.hold.Pool))
	}
	return s.awaitClusterAPI(inplacev1.ClusterUpgradeHandingBack, "HandingBack", s.awaitedAcceptance,
		"The guard keeps every Machine meanwhile. Check that object's conditions, or cancel the upgrade to let Cluster API act on them.")
}

func (s *situation) overdue() bool { return s.now.Sub(s.hold.Since) > holdPatience }

// givenUp reports whether the hand-back's precautions have had their time, and a person has asked to stop.
func (s *situation) givenUp() bool { return s.cancelled && s.overdue() }

func (s *situation) awaitPause(phase inplacev1.ClusterUpgradePhase) decision {
	return s.awaitClusterAPI(phase, "Holding", s.awaitedPause, "Check that Cluster API's controllers are running.")
}

func (s *situation) awaitClusterAPI(phase inplacev1.ClusterUpgradePhase, reason, awaited, remedy string) decision {
	next := wait(phase, reason, "Waiting for "+awaited+".")
	next.LookAgain = min(max(s.now.Sub(s.hold.Since), outcome.Soon), outcome.Later) // To find the Machines that are asleep.
	if s.overdue() {
		next.Outcome = outcome.Stalled("ClusterAPINotResponding", next.Message+" "+remedy)
	}
	if len(s.asleep) > 0 {
		next.action, next.machines = wake, s.asleep
	}
	return next
}
