package clusterupgrade

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// holdPatience is how long Cluster API may take to answer a step of a hold before we ask for a person.
const holdPatience = 3 * time.Minute

// decide chooses the next action. It is pure.
func decide(s *situation) decision {
	flying := s.machines.where(inFlight)
	switch {
	case s.clusterDeleted:
		// A paused Cluster is never deleted, so there is no time to wind down.
		return cancelled("the Cluster is being deleted")
	case s.dryRun:
		return rehearse(s)
	case s.holdOrphaned:
		return do(claim, inplacev1.ClusterUpgradeWaiting, "Claiming", "Taking over the hold on the Cluster.")
	case s.holdBroken:
		return do(restoreHold, inplacev1.ClusterUpgradeUpgrading, "Holding", "Putting back the pause and the guard, which someone has removed.")
	case s.abandoned && len(s.machines.where(toLetGo)) > 0:
		return letGo(s)
	case len(flying) > 0:
		return whileInFlight(s, s.machines[flying[0]])
	case s.abandoned && s.hold.State == capi.Paused:
		return abandonHold(s)
	case s.hold.State == capi.Armed:
		return whileArmed(s)
	case s.hold.State == capi.Paused:
		return whilePaused(s)
	case s.hold.State == capi.Released:
		return whileReleased(s)
	default:
		return whileUnheld(s)
	}
}

func whileUnheld(s *situation) decision {
	sound := s.planned && len(s.refusals) == 0
	_, badTemplate := s.templateBlocker()
	done := sound && len(s.hops) == 0 && len(s.later) == 0 && len(s.deferrals) == 0 && !badTemplate
	switch {
	case done && (s.awaitedTopology == "" || !s.started || s.cancelled):
		return afterStopping(s, success(s))
	case s.cancelled:
		return afterStopping(s, windDown(s))
	case sound && s.claimed && s.unreserved && s.hold.State == capi.Unheld:
		return reserving(s)
	case done:
		return awaitTopology(s)
	}
	if next, pending := prepare(s); pending {
		return next
	}
	switch {
	case len(s.hops) > 0:
	case len(s.deferrals) > 0:
		return blocked(s.deferrals[0])
	default:
		// Only a hold keeps a target to which no hop leads.
		return wait(inplacev1.ClusterUpgradeWaiting, "Releasing", "The hop for which the Cluster is held is no longer needed.")
	}

	// The control plane is held for its whole hop, or KCP would put kube-proxy back. Workers are upgraded
	// unheld, since that may take days, and held only to be declared or handed back.
	switch hop := s.hops[0]; {
	case s.pools[hop.Pool].controlPlane || len(hop.Machines) == 0:
		return holdFor(s, hop.Pool)
	case s.toDeclare() != "":
		return holdFor(s, s.toDeclare())
	default:
		return start(hop.Machines[0])
	}
}

// prepare returns what has to happen before a machine or a hold may start, if anything.
func prepare(s *situation) (next decision, pending bool) {
	needed := s.toStage()
	if outdated := s.machines.where(func(m *inplacev1.MachineUpgrade) bool { return s.outdated(m, needed) }); len(outdated) > 0 {
		return startOver(outdated), true
	}
	if finding, found := s.blocker(); found {
		return blocked(finding), true
	}
	if !s.claimed {
		return do(claim, inplacev1.ClusterUpgradeStaging, "Staging", fmt.Sprintf("Preparing the upgrade to %s.", s.final)), true
	}

	var missing, unstaged []string
	for _, name := range needed {
		if m := s.machines[name]; m == nil {
			missing = append(missing, name)
		} else if m.Status.Phase != inplacev1.MachineUpgradeStaged || !m.DeletionTimestamp.IsZero() {
			unstaged = append(unstaged, name)
		}
	}
	switch {
	case len(missing) > 0:
		return do(stage, inplacev1.ClusterUpgradeStaging, "Staging", fmt.Sprintf("Staging %s on %s.", s.wanted(missing[0]).Version, describe(missing))).on(missing...), true
	case len(unstaged) > 0:
		return wait(inplacev1.ClusterUpgradeStaging, "Staging", fmt.Sprintf("Staging %s on %s.", s.wanted(unstaged[0]).Version, describe(unstaged))), true
	case !s.started:
		return do(begin, inplacev1.ClusterUpgradeUpgrading, "Starting", fmt.Sprintf("Every check has passed, and %s is staged everywhere.", s.final)), true
	default:
		return decision{}, false
	}
}

// outdated reports whether the MachineUpgrade was made for the request as it no longer is.
func (s *situation) outdated(m *inplacev1.MachineUpgrade, needed []string) bool {
	switch {
	case !s.policyUsable || !m.DeletionTimestamp.IsZero():
		return false
	case m.Status.Phase == inplacev1.MachineUpgradeCancelled:
		return slices.Contains(needed, m.Spec.MachineName)
	case verified(m) || m.Status.NodeChanged:
		return false
	}
	wanted := s.wanted(m.Spec.MachineName)
	return m.Spec.Version != wanted.Version.String() || m.Spec.Policy != wanted.Policy || !slices.Equal(m.Spec.IgnoreChecks, wanted.IgnoreChecks) ||
		!equality.Semantic.DeepEqual(m.Spec.Artifacts, wanted.Artifacts) || (!s.started && !equality.Semantic.DeepEqual(m.Spec.Later, wanted.Later))
}

// whileInFlight follows the one machine that is being upgraded, and gives the word once it is drained.
func whileInFlight(s *situation, m *inplacev1.MachineUpgrade) decision {
	name, progress := m.Spec.MachineName, outcome.Of(m)
	finding, found := s.blocker()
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
		switch {
		case s.cancelled && (untouched || s.hold.State == capi.Unheld), untouched && (lost || (drained && found)):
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

	if held.controlPlane && len(held.remaining) > 0 {
		next, pending := prepare(s)
		switch {
		case !held.touched && (pending || s.cancelled):
			return retreatOnceRecovered(s)
		case pending && next.action == nothing && next.phase == inplacev1.ClusterUpgradeWaiting:
			return s.orAbandon(next)
		case pending:
			return next
		default:
			return start(s.hops[0].Machines[0])
		}
	}

	return handBack(s, s.givenUp())
}

// retreatOnceRecovered keeps from Cluster API what a rollback has upset, as a hand-back does for an upgrade.
// What lasts longer is a real fault, which Cluster API should see.
func retreatOnceRecovered(s *situation) decision {
	recent := s.machines.where(func(m *inplacev1.MachineUpgrade) bool {
		return m.Status.RolledBack && s.now.Sub(m.Status.PhaseSince.Time) <= holdPatience
	})
	if len(recent) == 0 || len(s.health) == 0 {
		return giveBack(retreat)
	}
	return wait(inplacev1.ClusterUpgradeWaiting, "Releasing",
		fmt.Sprintf("Releasing the Cluster once it has recovered from the rollback of %s. Waiting for %s.", describe(recent), s.health[0].Object))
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

// awaitTopology is the last wait of an upgrade, in which nothing is held.
func awaitTopology(s *situation) decision {
	next := wait(inplacev1.ClusterUpgradeHandingBack, "HandingBack", "Waiting for "+s.awaitedTopology+".")
	if last := s.machines.lastProgress(); !last.IsZero() && s.now.Sub(last) > holdPatience {
		next.Outcome = outcome.Stalled("TopologyNotReconciled", next.Message+" Every Machine is upgraded. Remove that obstacle, or cancel to end the upgrade without it.")
	}
	return next
}

// windDown ends a cancelled upgrade, once Cluster API's objects say what the upgraded machines run.
func windDown(s *situation) decision {
	if finding, _ := s.blocker(); finding.Check == clusterUnreachable && len(s.machines.where(verified)) > 0 && !s.abandoned {
		return blocked(finding)
	}
	if pool := s.toRecord(); pool != "" && s.claimed && s.started {
		return holdFor(s, pool)
	}
	return s.withdrawn("")
}

// afterStopping puts off a decision until every MachineUpgrade is at rest.
func afterStopping(s *situation, next decision) decision {
	restless := s.machines.where(func(m *inplacev1.MachineUpgrade) bool { return !atRest(m) && !cleaningUp(m) })
	if len(restless) == 0 {
		if busy := s.machines.where(cleaningUp); len(busy) > 0 {
			return wait(inplacev1.ClusterUpgradeUpgrading, "CleaningUp", "Removing what the upgrade left on "+describe(busy)+".")
		}
		return next
	}
	untold := slices.DeleteFunc(slices.Clone(restless), func(name string) bool { return told(s.machines[name]) })
	if len(untold) > 0 {
		return stopping(untold...)
	}
	return wait(inplacev1.ClusterUpgradeWaiting, "Stopping", "Removing our marks from "+describe(restless)+".")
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
