package clusterupgrade

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// A change takes a situation from one point of an upgrade to another.
type change func(*situation)

// given returns a cluster of cp1, cp2 and w1 that nothing has been done to, after the changes.
func given(changes ...change) *situation {
	s := &situation{
		now: time.Unix(1e9, 0), target: version.MustParse("v1.34.3"), final: version.MustParse("v1.34.3"), planned: true, policyUsable: true, machines: machineUpgrades{},
		pools: map[string]pool{
			"cp": {controlPlane: true, machines: []string{"cp1", "cp2"}, remaining: []string{"cp1", "cp2"}},
			"md": {machines: []string{"w1"}, remaining: []string{"w1"}, pace: rollout.Pace{MaxUnavailable: 1}},
		},
		members:  map[string]member{"cp1": {}, "cp2": {}, "w1": {}, "w2": {}, "w3": {}, "w4": {}},
		hookRuns: map[hookruns.Occasion]*inplacev1.HookRun{},
	}
	for _, apply := range changes {
		apply(s)
	}
	for _, id := range []string{"cp", "md"} {
		if p := s.pools[id]; s.planned && (len(p.remaining) > 0 || p.unrecorded) {
			s.hops = append(s.hops, plan.Hop{Pool: id, Role: map[string]plan.Role{"cp": plan.ControlPlane, "md": plan.Worker}[id], To: s.target, Machines: p.remaining})
		}
	}
	s.way, s.findings = slices.Concat(s.hops, s.later), s.withinPace(s.findings)
	return s
}

func all(changes ...change) change {
	return func(s *situation) {
		for _, apply := range changes {
			apply(s)
		}
	}
}

func in(phase inplacev1.MachineUpgradePhase, goal inplacev1.MachineUpgradeGoal, names ...string) change {
	return func(s *situation) {
		for _, name := range names {
			m := &inplacev1.MachineUpgrade{Spec: inplacev1.MachineUpgradeSpec{MachineName: name, Version: "v1.34.3", Goal: goal}}
			if m.Status.Phase, m.Spec.Pool = phase, "md"; strings.HasPrefix(name, "cp") {
				m.Spec.Pool, m.Spec.ControlPlane = "cp", true
			}
			outcome.Outcome{
				Reason: string(phase), Stalled: phase == inplacev1.MachineUpgradeFailed, Succeeded: phase == inplacev1.MachineUpgradeSucceeded,
			}.SetConditions(m)
			s.machines[name] = m
		}
	}
}

func drained(name string) change {
	return in(inplacev1.MachineUpgradeDrained, inplacev1.GoalDrain, name)
}

func lost(name string) change {
	return all(in(inplacev1.MachineUpgradeChecking, inplacev1.GoalDrain, name), func(s *situation) {
		outcome.Stalled("HostUnreachable", "").SetConditions(s.machines[name])
	})
}

func silent(name string) change {
	return all(in(inplacev1.MachineUpgradeUpgrading, inplacev1.GoalUpgrade, name), func(s *situation) {
		outcome.Stalled("HostUnreachable", "").SetConditions(s.machines[name])
	})
}

func rolledBack(name string) change {
	return all(in(inplacev1.MachineUpgradeFailed, inplacev1.GoalUpgrade, name), func(s *situation) {
		status := &s.machines[name].Status
		status.NodeChanged, status.RolledBack, status.PhaseSince = true, true, metav1.NewTime(s.now)
	})
}

func letGoOf(names ...string) change {
	return in(inplacev1.MachineUpgradeCancelled, inplacev1.GoalAbandon, names...)
}

func editPool(id string, edit func(*pool)) change {
	return func(s *situation) {
		p := s.pools[id]
		edit(&p)
		s.pools[id] = p
	}
}

func upgraded(id, name string) change {
	return all(in(inplacev1.MachineUpgradeSucceeded, inplacev1.GoalUpgrade, name), editPool(id, func(p *pool) {
		p.remaining, p.touched, p.unrecorded = p.remaining[1:], true, true
	}))
}

func tidying(name string) change {
	return in(inplacev1.MachineUpgradeCleaningUp, inplacev1.GoalUpgrade, name)
}

func recorded(id string) change { return editPool(id, func(p *pool) { p.unrecorded = false }) }

func held(state capi.HoldState, id string) change {
	return func(s *situation) { s.hold = capi.Hold{State: state, Pool: id, Since: s.now} }
}

func skipped(name string) change {
	return func(s *situation) { s.skipped = map[string]bool{name: true} }
}

func finds(severity plan.Severity, check string) change {
	return func(s *situation) { s.findings = append(s.findings, plan.Finding{Severity: severity, Check: check}) }
}

var (
	claimed   change = func(s *situation) { s.claimed = true }
	withdrawn change = func(s *situation) { s.cancelled = true }
	abandoned change = func(s *situation) { s.cancelled, s.abandoned = true, true }
	overdue   change = func(s *situation) { s.now = s.now.Add(holdPatience + time.Second) }
	unpaused  change = func(s *situation) { s.awaitedPause = "a Machine" }
	unprobed  change = func(s *situation) { s.starting = []string{"kube-scheduler-cp1"} }
	doubted   change = func(s *situation) { s.awaitedAcceptance = "KCP" }

	unhealthy = all(finds(plan.Wait, "NodeUnhealthy"), func(s *situation) { s.health = s.findings })
	blind     = all(func(s *situation) {
		s.planned, s.pools, s.refusals = false, nil, []plan.Finding{{Severity: plan.Wait, Check: clusterUnreachable}}
	})

	unreserved   change = func(s *situation) { s.unreserved = true }
	unreconciled change = func(s *situation) { s.awaitedTopology = "the Cluster" }
	deferred     change = func(s *situation) { s.deferrals = []plan.Finding{{Severity: plan.Warning, Check: "PoolDeferred"}} }
	undeclared          = editPool("md", func(p *pool) { p.undeclared = true })
	badTemplate         = all(finds(plan.Error, "InvalidTemplate"), func(s *situation) { s.templateFindings = s.findings })
	declaring           = editPool("cp", func(p *pool) { p.changesTemplates = true })

	rehearsing change = func(s *situation) {
		s.dryRun = true
		for _, m := range s.machines {
			m.Spec.DryRun = true
		}
	}
	asleep change = func(s *situation) { s.asleep = []string{"cp1"} }

	// The control plane goes on to v1.35.0, and only then is it w1's turn.
	farther = all(editPool("md", func(p *pool) { p.remaining = nil }), func(s *situation) {
		s.final = version.MustParse("v1.35.0")
		s.later = []plan.Hop{{Pool: "cp", To: s.final, Machines: []string{"cp1", "cp2"}}, {Pool: "md", To: s.final, Machines: []string{"w1"}}}
		s.stops = map[string][]version.Version{"cp1": {s.target, s.final}, "cp2": {s.target, s.final}, "w1": {s.final}}
		if m := s.machines["w1"]; m != nil {
			m.Spec.Version = s.final.String()
		}
	})

	staged           = all(claimed, in(inplacev1.MachineUpgradeStaged, inplacev1.GoalStage, "cp1", "cp2", "w1"))
	begun            = all(staged, func(s *situation) { s.started = true })
	pausedForCP      = all(begun, held(capi.Paused, "cp"))
	midControlPlane  = all(pausedForCP, upgraded("cp", "cp1"))
	controlPlaneRuns = all(midControlPlane, upgraded("cp", "cp2"))
	controlPlaneBack = all(controlPlaneRuns, recorded("cp"), held(capi.Unheld, ""))
	workersRun       = all(controlPlaneBack, upgraded("md", "w1"))
)

func TestDecisions(t *testing.T) {
	for _, test := range []struct {
		name string
		when *situation
		want string
	}{
		// An upgrade in which all goes well, from top to bottom.
		{"first the Cluster is claimed", given(), "claim"},
		{"every machine is staged", given(claimed), "stage cp1 cp2 w1"},
		{"the last worker's staging holds up the control plane", given(staged, in(inplacev1.MachineUpgradeStaging, inplacev1.GoalStage, "w1")), "wait Staging"},
		{"the version is fixed before any change", given(staged), "begin"},
		{"the guard comes before the pause", given(begun), "arm cp"},
		{"then the pause", given(begun, held(capi.Armed, "cp")), "pause cp"},
		{"which every controller must have seen", given(pausedForCP, unpaused), "wait Holding"},
		{"one machine starts", given(pausedForCP), "drain cp1"},
		{"and no second", given(pausedForCP, in(inplacev1.MachineUpgradeStaged, inplacev1.GoalDrain, "cp1")), "wait UpgradingMachine"},
		{"once drained, it is given the word", given(pausedForCP, drained("cp1")), "upgrade cp1"},
		{"the next starts when it is done", given(midControlPlane), "drain cp2"},
		{"the version is written", given(controlPlaneRuns), "record"},
		{"and must have been seen", given(controlPlaneRuns, recorded("cp"), unpaused), "wait Holding"},
		{"before the pause is lifted", given(controlPlaneRuns, recorded("cp")), "release"},
		{"the guard stays until Cluster API agrees", given(controlPlaneBack, held(capi.Released, "cp"), doubted), "wait HandingBack"},
		{"and then goes", given(controlPlaneBack, held(capi.Released, "cp")), "end hold"},
		{"workers are upgraded unheld", given(controlPlaneBack), "drain w1"},
		{"and held for the hand-back", given(workersRun), "arm md"},
		{"which ends the upgrade", given(workersRun, recorded("md")), "succeed"},

		// What is waited for, and what is not.
		{"the next machine waits for a verification", given(pausedForCP, in(inplacev1.MachineUpgradeVerifying, inplacev1.GoalUpgrade, "cp1")), "wait UpgradingMachine"},
		{"but not for a clean-up", given(midControlPlane, tidying("cp1")), "drain cp2"},
		{"nor does a hand-back", given(workersRun, tidying("w1")), "arm md"},
		{"only the end does", given(workersRun, recorded("md"), tidying("w1")), "wait CleaningUp"},
		{"that of an abandon too", given(workersRun, recorded("md"), tidying("w1"), abandoned), "wait CleaningUp"},
		{"the next machine does not wait for the kubelet's first probes", given(midControlPlane, unprobed), "drain cp2"},
		{"nor does the writing of the version", given(controlPlaneRuns, unprobed), "record"},
		{"but a health check must not see what comes before them", given(controlPlaneRuns, recorded("cp"), unprobed), "wait HandingBack"},

		{"a Machine that has missed the pause is woken", given(pausedForCP, unpaused, asleep), "wake cp1"},
		{"and one that has missed its end", given(controlPlaneBack, held(capi.Released, "cp"), doubted, asleep), "wake cp1"},

		// Several minors, and skipped workers.
		{"a worker is checked before the start, however late its hop", given(claimed, farther), "stage cp1 cp2 w1"},
		{"a node that was checked for a shorter way is checked again", given(staged, farther), "discard cp1 cp2"},
		{"after the start only the target's machines are waited for", given(begun, farther, func(s *situation) { delete(s.machines, "w1") }), "arm cp"},
		{"a guard for a hop that has vanished is disarmed", given(controlPlaneBack, farther, held(capi.Armed, "md")), "end hold"},
		{"a cancel stops what is staged for a later hop too", given(begun, farther, withdrawn), "stop cp1 cp2 w1"},
		{"a worker that is skipped in its drain is stopped", given(controlPlaneBack, lost("w1"), skipped("w1")), "stop w1"},
		{"one that has died in its upgrade is let go", given(controlPlaneBack, silent("w1"), skipped("w1")), "abandon w1"},
		{"one that is at work finishes", given(controlPlaneBack, in(inplacev1.MachineUpgradeUpgrading, inplacev1.GoalUpgrade, "w1"), skipped("w1")), "wait UpgradingMachine"},

		// Dry runs.
		{"a dry run claims nothing, and checks the nodes whatever it has found", given(rehearsing, unhealthy), "stage cp1 cp2 w1"},
		{"except those that it cannot reach", given(rehearsing, func(s *situation) { s.outOfReach = map[string]bool{"w1": true} }), "stage cp1 cp2"},
		{"even if they were within reach before", given(staged, in(inplacev1.MachineUpgradeCancelled, inplacev1.GoalStage, "w1"), rehearsing,
			func(s *situation) { s.outOfReach = map[string]bool{"w1": true} }), "conclude"},
		{"one failure does not end it", given(staged, in(inplacev1.MachineUpgradeFailed, inplacev1.GoalStage, "cp1"), in(inplacev1.MachineUpgradeStaging, inplacev1.GoalStage, "w1"), rehearsing), "wait Checking"},
		{"it ends where an upgrade would begin", given(staged, rehearsing), "conclude"},
		{"or with the obstacle", given(staged, rehearsing, unhealthy), "stall NodeUnhealthy"},

		// Git, templates and topologies.
		{"the pools are reserved before anything is staged", given(claimed, unreserved), "reserve"},
		{"but not for a request that cannot start", given(unreserved, unhealthy), "wait NodeUnhealthy"},
		{"a pool stays reserved until Cluster API has accepted it", given(controlPlaneBack, held(capi.Released, "cp"), doubted, unreserved), "wait HandingBack"},
		{"and no longer", given(controlPlaneBack, unreserved), "reserve"},
		{"a pool that declares before does so ahead of its machines", given(controlPlaneBack, undeclared), "arm md"},
		{"and not ahead of the control plane", given(begun, undeclared), "arm cp"},
		{"nothing is written while a template is missing", given(controlPlaneRuns, declaring, badTemplate), "stall InvalidTemplate"},
		{"not even after a cancel", given(controlPlaneRuns, declaring, badTemplate, withdrawn, overdue), "stall InvalidTemplate"},
		{"though Machines alone are", given(workersRun, held(capi.Paused, "md"), badTemplate, withdrawn), "record"},
		{"and all is after an abandon", given(controlPlaneRuns, declaring, letGoOf("w1"), badTemplate, abandoned), "record"},
		{"nor is a request with a bad template a success", given(workersRun, recorded("md"), badTemplate), "stall InvalidTemplate"},
		{"a deferred pool is waited for", given(workersRun, recorded("md"), deferred), "wait PoolDeferred"},
		{"until a cancel", given(workersRun, recorded("md"), deferred, withdrawn), "cancel"},
		{"success waits for the topology", given(workersRun, recorded("md"), unreconciled), "wait HandingBack"},
		{"and asks for a person in the end", given(workersRun, recorded("md"), unreconciled, func(s *situation) {
			s.machines["w1"].Status.PhaseSince = metav1.NewTime(s.now)
		}, overdue), "stall TopologyNotReconciled"},
		{"the topology needs its pools back for that", given(workersRun, recorded("md"), unreconciled, unreserved), "reserve"},

		// Findings.
		{"a warning blocks nothing", given(finds(plan.Warning, "PoolFrozen")), "claim"},
		{"an error is shown before a wait", given(unhealthy, finds(plan.Error, "SecretNotFound")), "stall SecretNotFound"},
		{"an unhealthy node keeps the Cluster unclaimed", given(unhealthy), "wait NodeUnhealthy"},
		{"a finding after arming disarms", given(begun, held(capi.Armed, "cp"), finds(plan.Wait, "Paused")), "end hold"},
		{"a finding before the first machine releases", given(pausedForCP, unhealthy), "retreat"},
		{"health is checked between control-plane machines", given(midControlPlane, unhealthy), "wait NodeUnhealthy"},
		{"and again after a drain", given(midControlPlane, drained("cp2"), unhealthy), "wait NodeUnhealthy"},
		{"which the first machine does not wait out under a hold", given(pausedForCP, drained("cp1"), unhealthy), "stop cp1"},
		{"nor a host that was lost after staging", given(pausedForCP, lost("cp1")), "stop cp1"},
		{"though a later one has to", given(midControlPlane, lost("cp2")), "stall HostUnreachable"},
		{"and between workers", given(controlPlaneBack, unhealthy), "wait NodeUnhealthy"},
		{"a health check is not let loose on an unhealthy node", given(controlPlaneRuns, recorded("cp"), unhealthy), "wait NodeUnhealthy"},
		{"nor Cluster API on a pool that it would roll out", given(controlPlaneRuns, recorded("cp"), editPool("cp", func(p *pool) { p.rollout = "x" })), "stall RolloutInProgress"},
		{"a cluster that cannot be seen is never released", given(midControlPlane, blind), "wait ClusterUnreachable"},
		{"nor called done", given(workersRun, recorded("md"), blind), "wait ClusterUnreachable"},
		{"the wait for acceptance is bounded, and keeps the guard", given(controlPlaneBack, held(capi.Released, "cp"), doubted, overdue), "stall ClusterAPINotResponding"},

		// Failures.
		{"a failure that changed nothing releases", given(pausedForCP, in(inplacev1.MachineUpgradeFailed, inplacev1.GoalUpgrade, "cp1")), "retreat"},
		{"and is not tried again unasked", given(begun, in(inplacev1.MachineUpgradeFailed, inplacev1.GoalUpgrade, "cp1")), "stall Failed"},
		{"a rollback of the first node releases", given(pausedForCP, rolledBack("cp1")), "retreat"},
		{"once the cluster has recovered from it", given(pausedForCP, rolledBack("cp1"), unhealthy), "wait Releasing"},
		{"or has had its time", given(pausedForCP, rolledBack("cp1"), unhealthy, overdue), "retreat"},
		{"a failure inside the hop keeps the hold", given(midControlPlane, in(inplacev1.MachineUpgradeFailed, inplacev1.GoalUpgrade, "cp2")), "stall Failed"},
		{"deleting its MachineUpgrade tries again", given(midControlPlane, func(s *situation) { delete(s.machines, "cp2") }), "stage cp2"},
		{"a worker does not hold up a hop that cannot be left", given(midControlPlane, func(s *situation) { delete(s.machines, "w1") }), "drain cp2"},
		{"a machine that went back is not upgraded in a loop", given(controlPlaneBack, in(inplacev1.MachineUpgradeSucceeded, inplacev1.GoalUpgrade, "w1")), "stall VersionReverted"},
		{"a pause that someone lifted is put back", given(midControlPlane, func(s *situation) { s.holdBroken = true }), "restore hold"},
		{"a corrected version is staged anew", given(staged, func(s *situation) { s.target = version.MustParse("v1.34.4") }), "discard cp1 cp2 w1"},

		// Cancelling.
		{"a cancel stops the staging", given(staged, withdrawn), "stop cp1 cp2 w1"},
		{"and then ends", given(claimed, in(inplacev1.MachineUpgradeCancelled, inplacev1.GoalStop, "cp1"), withdrawn), "cancel"},
		{"but not while a mark is left", given(claimed, in(inplacev1.MachineUpgradeFailed, inplacev1.GoalStop, "w1"), withdrawn,
			func(s *situation) {
				s.machines["w1"].ObjectMeta = metav1.ObjectMeta{Finalizers: []string{inplacev1.Finalizer}}
			}), "wait Stopping"},
		{"it stops a drain", given(controlPlaneBack, in(inplacev1.MachineUpgradeDraining, inplacev1.GoalDrain, "w1"), withdrawn), "stop w1"},
		{"and never kubeadm", given(controlPlaneBack, in(inplacev1.MachineUpgradeUpgrading, inplacev1.GoalUpgrade, "w1"), withdrawn), "wait UpgradingMachine"},
		{"it releases an untouched control plane", given(pausedForCP, withdrawn), "retreat"},
		{"and lets a touched one finish", given(midControlPlane, withdrawn), "drain cp2"},
		{"its drains too", given(midControlPlane, in(inplacev1.MachineUpgradeDraining, inplacev1.GoalDrain, "cp2"), withdrawn), "wait UpgradingMachine"},
		{"it records upgraded workers", given(workersRun, withdrawn), "arm md"},
		{"it lifts a guard that is overdue", given(controlPlaneBack, held(capi.Released, "cp"), doubted, overdue, withdrawn), "stop w1"},
		{"and does not call that a success", given(workersRun, recorded("md"), held(capi.Released, "md"), doubted, overdue, withdrawn), "cancel"},
		{"it keeps the hand-back's precautions", given(controlPlaneRuns, recorded("cp"), unhealthy, withdrawn), "wait NodeUnhealthy"},
		{"until they are overdue", given(controlPlaneRuns, recorded("cp"), unhealthy, withdrawn, overdue), "release"},
		{"it releases an unreachable cluster in which nothing has changed", given(pausedForCP, blind, withdrawn, func(s *situation) { s.heldInVain = true }), "release"},
		{"and no other", given(midControlPlane, blind, withdrawn), "wait ClusterUnreachable"},
		{"a Cluster that is being deleted is let go at once", given(midControlPlane, func(s *situation) { s.clusterDeleted = true }), "cancel"},

		// Abandoning.
		{"an abandon lets go of a machine that is lost in mid-upgrade", given(midControlPlane, silent("cp2"), abandoned), "abandon cp2 w1"},
		{"which a cancel does not", given(midControlPlane, silent("cp2"), withdrawn), "stall HostUnreachable"},
		{"it waits for one that is at work", given(midControlPlane, in(inplacev1.MachineUpgradeUpgrading, inplacev1.GoalUpgrade, "cp2"), letGoOf("w1"), abandoned), "wait UpgradingMachine"},
		{"it writes the version, however unhealthy the cluster", given(midControlPlane, letGoOf("cp2", "w1"), unhealthy, abandoned), "record"},
		{"or unreachable", given(midControlPlane, letGoOf("cp2", "w1"), abandoned, func(s *situation) { s.planned = false }), "record"},
		{"and releases once that has been seen", given(midControlPlane, letGoOf("cp2", "w1"), recorded("cp"), unhealthy, abandoned), "release"},
		{"and not before", given(midControlPlane, letGoOf("cp2", "w1"), recorded("cp"), unpaused, abandoned), "wait Holding"},
		{"the guard keeps the upgraded machines until Cluster API accepts them", given(midControlPlane, letGoOf("cp2", "w1"), held(capi.Released, "cp"), doubted, abandoned), "wait HandingBack"},
		{"then it ends", given(midControlPlane, letGoOf("cp2", "w1"), held(capi.Unheld, ""), abandoned), "cancel"},
		{"it has nothing replaced in an untouched control plane", given(pausedForCP, letGoOf("cp1", "cp2", "w1"), editPool("cp", func(p *pool) { p.unrecorded = true }), abandoned), "retreat"},
		{"it ends the workers' hold without their cluster", given(workersRun, recorded("md"), held(capi.Paused, "md"), abandoned, func(s *situation) { s.planned = false }), "release"},
		{"and among the workers it is a cancel", given(workersRun, abandoned), "arm md"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if next := decide(test.when); inShort(next) != test.want {
				t.Errorf("decided %q (%s), want %q", inShort(next), next.Message, test.want)
			}
		})
	}
}

func TestAnObstacleThatACancelCannotPassNamesTheWayOut(t *testing.T) {
	const way = "Abandon it."
	explained := func(s *situation) { s.howToAbandon = way }
	for name, test := range map[string]struct {
		when  *situation
		names bool
	}{
		"a dead node inside the hop":       {given(midControlPlane, unhealthy, explained), true},
		"a failure inside the hop":         {given(midControlPlane, in(inplacev1.MachineUpgradeFailed, inplacev1.GoalUpgrade, "cp2"), explained), true},
		"an unreachable cluster inside it": {given(midControlPlane, blind, explained), true},
		"a worker lost in mid-upgrade":     {given(controlPlaneBack, silent("w1"), explained), true},
		"a dead node between workers":      {given(controlPlaneBack, unhealthy, explained), false},
	} {
		if message := decide(test.when).Message; strings.HasSuffix(message, way) != test.names {
			t.Errorf("%s: the message is %q", name, message)
		}
	}
}

func inShort(d decision) string {
	switch {
	case d.Stalled:
		return "stall " + d.Reason
	case d.action == nothing:
		return "wait " + d.Reason
	default:
		words := append([]string{string(d.action), d.pool}, d.machines...)
		for _, due := range d.hooks {
			words = append(words, due.Hook, due.Pool, due.MachineName)
		}
		return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	}
}

func TestEtcdIsAlwaysAskedBeforeANodeChanges(t *testing.T) {
	g := NewWithT(t)
	g.Expect(decision{action: upgradeMachine}.needsEtcd(0)).To(BeTrue())
	for _, harmless := range []action{arm, pause, drainMachine} {
		g.Expect(decision{action: harmless}.needsEtcd(time.Minute)).To(BeTrue(), "after a wait it may have changed")
		g.Expect(decision{action: harmless}.needsEtcd(time.Second)).To(BeFalse(), "it follows progress at once")
	}
}
