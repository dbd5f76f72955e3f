package clusterupgrade

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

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
	case s.unpinned:
		return do(pin, inplacev1.ClusterUpgradeUpgrading, "Starting", "Noting what this upgrade keeps of its policy.")
	case len(flying) > 0:
		return whileInFlight(s, flying)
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
	arrived := s.arrived()
	afterwards, hooksLeft := s.inOrder(slices.Concat(s.afterMachines(), s.afterHops())...)
	rollingOut, addOnsLeft := s.awaitAddOns()
	switch {
	case arrived && !hooksLeft && !addOnsLeft && (s.awaitedTopology == "" || !s.started || s.cancelled):
		return afterStopping(s, success(s))
	case s.cancelled:
		return afterStopping(s, s.afterHooks(windDown(s)))
	case s.planned && len(s.refusals) == 0 && s.claimed && s.unreserved && s.hold.State == capi.Unheld:
		return reserving(s)
	}

	// A machine's turn ends with its hooks, whatever else is wrong. Only its own hop goes on beside them.
	if next, pending := s.together(s.nextAfterMachines()...); next.action == runHooks || (pending && !s.hopGoesOn()) {
		return next
	}
	failure := slices.DeleteFunc(s.hookFindings(), func(f plan.Finding) bool { return !f.Blocks() })
	switch next, pending := s.inOrder(s.afterHops()...); {
	case s.suspended:
		return s.suspension()
	case len(failure) > 0:
		return blocked(failure[0])
	case arrived && s.awaitedTopology != "":
		return awaitTopology(s)
	case arrived && addOnsLeft:
		return rollingOut
	case arrived:
		return afterwards
	case pending && len(s.refusals) == 0:
		return next
	}

	switch next, pending := prepare(s); {
	case pending && next.action != begin:
		return next
	case pending:
		// Until something may start, the request and the policy can still be changed.
		if names, why := s.admitFirst(); len(names) == 0 && why.Reason != "" {
			return why
		}
		return next.starting()
	case addOnsLeft:
		return rollingOut
	case len(s.hops) > 0:
		return advance(s, s.hops[0])
	case len(s.deferrals) > 0:
		return blocked(s.deferrals[0])
	default:
		// Only a hold keeps a target to which no hop leads.
		return wait(inplacev1.ClusterUpgradeWaiting, "Releasing", "The hop for which the Cluster is held is no longer needed.")
	}
}

// advance takes the next step of a hop. The control plane is held for its whole hop, or KCP would put kube-proxy
// back. Workers are upgraded unheld, since that may take days, and held only to be declared or handed back.
func advance(s *situation, hop plan.Hop) decision {
	controlPlane := s.pools[hop.Pool].controlPlane
	switch elsewhere := s.machines.where(func(m *inplacev1.MachineUpgrade) bool {
		return occupied(m) && !slices.Contains(s.pools[hop.Pool].machines, m.Spec.MachineName)
	}); {
	case len(elsewhere) > 0:
		return wait(inplacev1.ClusterUpgradeUpgrading, "Stopping", "Removing our marks from "+describe(elsewhere)+".")
	case len(hop.Machines) == 0:
		return holdFor(s, hop.Pool)
	case !controlPlane && s.toDeclare() != "":
		return holdFor(s, s.toDeclare())
	}

	names, why := s.admit(hop)
	if len(names) == 0 {
		return s.orHook(why)
	}
	if next, pending := s.inOrder(s.beforeUpgrade(), beforeHop(hop)); pending {
		return next.starting()
	}
	next := beginTurns(s, hop, names)
	if controlPlane && next.action == drainMachine {
		hold := holdFor(s, hop.Pool) // The first machine's hooks do not lengthen the hold.
		hold.starts = next.starts
		return hold
	}
	return next
}

// beginTurns takes the turns that are under way further, and otherwise begins new ones. Only those wait for pods: a
// machine's own hooks, or its failed upgrade, may be why some are not Ready until it is through.
func beginTurns(s *situation, hop plan.Hop, names []string) decision {
	underWay := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !s.hooksAt(s.beforeMachine(hop, name)).begun && !s.members[name].unfinished
	})
	if len(underWay) > 0 {
		return drainAfterHooks(s, hop, underWay)
	}
	return drainAfterHooks(s, hop, names).starting()
}

// drainAfterHooks starts those of the machines whose hooks have run, and otherwise their hooks.
func drainAfterHooks(s *situation, hop plan.Hop, names []string) decision {
	var ready []string
	var points []point
	for _, name := range names {
		if at := s.beforeMachine(hop, name); s.hooksAt(at).unsettled() {
			points = append(points, at)
		} else {
			ready = append(ready, name)
		}
	}
	if len(ready) > 0 {
		return start(ready...)
	}
	next, _ := s.together(points...)
	return next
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
		return do(claim, inplacev1.ClusterUpgradeStaging, "Staging", s.preparing()), true
	}

	var missing, unstaged []string
	for _, name := range needed {
		if m := s.machines[name]; m == nil {
			missing = append(missing, name)
		} else if !inFlight(m) && (m.Status.Phase != inplacev1.MachineUpgradeStaged || !m.DeletionTimestamp.IsZero()) {
			unstaged = append(unstaged, name)
		}
	}
	switch {
	case len(missing) > 0:
		return do(stage, inplacev1.ClusterUpgradeStaging, "Staging", s.staging(missing)).on(missing...), true
	case len(unstaged) > 0:
		return wait(inplacev1.ClusterUpgradeStaging, "Staging", s.staging(unstaged)), true
	case !s.started:
		return do(begin, inplacev1.ClusterUpgradeUpgrading, "Starting", s.allStaged()), true
	default:
		return decision{}, false
	}
}

// outdated reports whether the MachineUpgrade was made for the request as it no longer is.
func (s *situation) outdated(m *inplacev1.MachineUpgrade, needed []string) bool {
	switch {
	case !s.policyUsable || !m.DeletionTimestamp.IsZero() || inFlight(m):
		return false
	case m.Status.Phase == inplacev1.MachineUpgradeCancelled:
		// That of a Machine that is leaving still shows whether its node was changed.
		return slices.Contains(needed, m.Spec.MachineName) && !s.members[m.Spec.MachineName].leaving
	case verified(m) || m.Status.NodeChanged || (m.Status.NothingDue && !slices.Contains(needed, m.Spec.MachineName)):
		return false
	}
	wanted := s.wanted(m.Spec.MachineName)
	return m.Spec.Version != wanted.Version.String() || m.Spec.Policy != wanted.Policy || !slices.Equal(m.Spec.IgnoreChecks, wanted.IgnoreChecks) ||
		(m.Spec.KeepsVersion && !wanted.KeepsVersion) || !equality.Semantic.DeepEqual(m.Spec.Maintenance, wanted.Maintenance) ||
		!equality.Semantic.DeepEqual(m.Spec.Artifacts, wanted.Artifacts) || (!s.started && !equality.Semantic.DeepEqual(m.Spec.Later, wanted.Later))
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
			return cleaning(busy)
		}
		return next
	}
	untold := slices.DeleteFunc(slices.Clone(restless), func(name string) bool { return told(s.machines[name]) })
	if len(untold) > 0 {
		return stopping(untold...)
	}
	return wait(inplacev1.ClusterUpgradeWaiting, "Stopping", "Removing our marks from "+describe(restless)+".")
}
