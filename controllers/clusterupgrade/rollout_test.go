package clusterupgrade

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// fourWorkers is the cluster once its control plane is handed back, with w1 to w4 to go at that pace.
func fourWorkers(pace rollout.Pace) change {
	names := []string{"w1", "w2", "w3", "w4"}
	return all(controlPlaneBack, in(inplacev1.MachineUpgradeStaged, inplacev1.GoalStage, names...), editPool("md", func(p *pool) {
		p.machines, p.remaining, p.pace = names, names, pace
	}))
}

func editMember(edit func(*member), names ...string) change {
	return func(s *situation) {
		for _, name := range names {
			m := s.members[name]
			edit(&m)
			s.members[name] = m
		}
	}
}

func unapproved(names ...string) change {
	return editMember(func(m *member) { m.unapproved = true }, names...)
}

func down(name string) change {
	return all(editMember(func(m *member) { m.service = rollout.Down }, name), func(s *situation) {
		s.findings = append(s.findings, plan.Finding{Severity: plan.Wait, Check: "NodeUnhealthy", Object: "Machine/" + name})
	})
}

func upgrading(names ...string) change {
	return in(inplacev1.MachineUpgradeUpgrading, inplacev1.GoalUpgrade, names...)
}

func after(d time.Duration) change { return func(s *situation) { s.now = s.now.Add(d) } }

// hook adds a script, named after its point unless a name is given.
func hook(at inplacev1.HookPoint, edits ...func(*inplacev1.Hook)) change {
	h := inplacev1.Hook{Name: string(at), Point: at, Script: "true"}
	for _, edit := range edits {
		edit(&h)
	}
	add := func(p *pool) { p.hooks = append(p.hooks, h) }
	return all(editPool("cp", add), editPool("md", add), func(s *situation) { s.hooks = append(s.hooks, h) })
}

func ran(phase inplacev1.HookRunPhase, at inplacev1.HookPoint, pool string, machines ...string) change {
	return func(s *situation) {
		if len(machines) == 0 {
			machines = []string{""}
		}
		for _, name := range machines {
			run := &inplacev1.HookRun{Spec: point{Hook: string(at), Point: at, Pool: pool, MachineName: name, To: s.target.String()}}
			run.Name, run.Status.Phase, run.Status.FinishedAt = string(at)+name, phase, metav1.NewTime(s.now)
			s.hookRuns[hookruns.OccasionOf(run.Spec)] = run
		}
	}
}

func passed(at inplacev1.HookPoint, pool string, machines ...string) change {
	return ran(inplacev1.HookRunSucceeded, at, pool, machines...)
}

func running(at inplacev1.HookPoint, pool string, machines ...string) change {
	return ran(inplacev1.HookRunRunning, at, pool, machines...)
}

func failed(at inplacev1.HookPoint, pool string, machines ...string) change {
	return ran(inplacev1.HookRunFailed, at, pool, machines...)
}

const (
	upgradeStarts, hopStarts, turnStarts = inplacev1.BeforeUpgrade, inplacev1.BeforeHop, inplacev1.BeforeMachine
	turnEnds, hopEnds, upgradeEnds       = inplacev1.AfterMachine, inplacev1.AfterHop, inplacev1.AfterUpgrade
)

var (
	suspended   change = func(s *situation) { s.suspended = true }
	closed      change = func(s *situation) { s.closed, s.nextWindow = true, s.now.Add(time.Hour) }
	unreachable change = func(s *situation) {
		for _, run := range s.hookRunsWhere(func(run *inplacev1.HookRun) bool { return !hookruns.Ended(run) }) {
			outcome.Stalled("HostUnreachable", "").SetConditions(run)
		}
	}

	single, double = fourWorkers(rollout.Pace{MaxUnavailable: 1}), fourWorkers(rollout.Pace{MaxUnavailable: 2})
	soaked         = fourWorkers(rollout.Pace{MaxUnavailable: 3, Canaries: 1, Soak: time.Hour})
	justNow        = func(s *situation) { s.machines["w1"].Status.PhaseSince = metav1.NewTime(s.now) }

	// The control plane's machines have had their hooks.
	withAfterMachine = all(hook(turnEnds), passed(turnEnds, "cp", "cp1", "cp2"))
)

func TestDecisionsOfARollout(t *testing.T) {
	for _, test := range []struct {
		name string
		when *situation
		want string
	}{
		// Pace.
		{"as many start as the pace allows", given(double), "drain w1 w2"},
		{"and are given the word together", given(double, drained("w1"), drained("w2")), "upgrade w1 w2"},
		{"one does not wait for the other's drain", given(double, in(inplacev1.MachineUpgradeDraining, inplacev1.GoalDrain, "w1"), drained("w2")), "upgrade w2"},
		{"no third starts", given(double, upgrading("w1", "w2")), "wait UpgradingMachine"},
		{"until one is done", given(double, upgraded("md", "w1"), upgrading("w2")), "drain w3"},
		{"a restarting node is not unhealthy", given(double, upgrading("w1"), down("w1")), "drain w2"},
		{"a node that is down takes a place", given(double, down("w1")), "drain w2"},
		{"and need not be staged meanwhile", given(double, down("w1"), func(s *situation) { delete(s.machines, "w1") }), "drain w2"},
		{"two take both", given(double, down("w1"), down("w4")), "wait NodeUnhealthy"},
		{"an upgraded one that is down stops all", given(double, upgraded("md", "w1"), down("w1")), "wait NodeUnhealthy"},
		{"even if its deletion has cut its upgrade short", given(double, in(inplacev1.MachineUpgradeCancelled, inplacev1.GoalUpgrade, "w1"), down("w1"),
			editMember(func(m *member) { m.leaving = true }, "w1")), "wait NodeUnhealthy"},
		{"and so does one of the control plane", given(double, down("cp1")), "wait NodeUnhealthy"},
		{"a machine keeps its place until its cordon is gone", given(single, skipped("w1"), editPool("md", func(p *pool) { p.remaining = p.remaining[1:] }),
			in(inplacev1.MachineUpgradeDraining, inplacev1.GoalStop, "w1"), func(s *situation) { s.machines["w1"].Finalizers = []string{inplacev1.Finalizer} }), "wait AtPace"},
		{"a failure starts no more", given(double, rolledBack("w1")), "stall Failed"},
		{"lets the committed finish", given(double, rolledBack("w1"), upgrading("w2")), "wait UpgradingMachine"},
		{"and puts the unchanged back into service", given(double, rolledBack("w1"), drained("w2")), "stop w2"},
		{"a cancel stops every drain", given(double, drained("w1"), drained("w2"), withdrawn), "stop w1 w2"},
		{"a drained worker waits for an obstacle to go", given(single, drained("w1"), justNow, unhealthy), "wait NodeUnhealthy"},
		{"but not out of service for ever", given(single, drained("w1"), justNow, unhealthy, after(6*time.Minute)), "stop w1"},
		{"a canary goes alone", given(soaked, upgrading("w1")), "wait UpgradingMachine"},
		{"is watched", given(soaked, upgraded("md", "w1"), justNow, after(59*time.Minute)), "wait Soaking"},
		{"and then the rest follow", given(soaked, upgraded("md", "w1"), justNow, after(time.Hour)), "drain w2 w3 w4"},
		{"the soak begins after the canary's hooks", given(soaked, upgraded("md", "w1"), justNow, withAfterMachine, after(time.Hour), passed(turnEnds, "md", "w1")), "wait Soaking"},
		{"and again if it was not Ready in between", given(soaked, upgraded("md", "w1"), justNow, after(time.Hour), func(s *situation) {
			s.members["w1"] = member{readySince: s.now.Add(-time.Minute)}
		}), "wait Soaking"},

		// Approvals and windows.
		{"nodes are staged outside the windows", given(claimed, closed), "stage cp1 cp2 w1"},
		{"but the upgrade does not begin", given(staged, closed), "wait OutsideWindow"},
		{"nor without approval", given(staged, unapproved("cp2")), "wait AwaitingApproval"},
		{"a window that closes before the first machine ends the hold", given(pausedForCP, closed), "retreat"},
		{"inside the hop neither counts", given(midControlPlane, closed, unapproved("cp2")), "drain cp2"},
		{"a worker waits unheld", given(single, closed), "wait OutsideWindow"},
		{"one in flight finishes", given(single, drained("w1"), closed), "upgrade w1"},
		{"unless it has not got as far as its drain", given(single, lost("w1"), closed), "stop w1"},
		{"the hand-back goes on", given(workersRun, closed), "arm md"},
		{"an approved machine passes the others", given(double, unapproved("w1", "w2", "w4")), "drain w3"},
		{"which wait", given(double, unapproved("w1", "w2", "w3", "w4")), "wait AwaitingApproval"},

		// Suspending.
		{"a suspended upgrade claims nothing", given(suspended), "wait Suspended"},
		{"it gives up a hold in which nothing has changed", given(pausedForCP, suspended), "retreat"},
		{"and keeps one inside the hop", given(midControlPlane, suspended), "wait Suspended"},
		{"but not once the hop is through", given(controlPlaneRuns, suspended), "record"},
		{"a machine in flight finishes", given(double, drained("w1"), suspended), "upgrade w1"},
		{"and no other starts", given(double, upgrading("w1"), suspended), "wait UpgradingMachine"},
		{"workers wait unheld", given(workersRun, suspended), "wait Suspended"},
		{"a cancel goes through", given(workersRun, suspended, withdrawn), "arm md"},

		// Hooks.
		{"the policy is pinned first", given(begun, func(s *situation) { s.unpinned = true }), "pin"},
		{"the first hook waits for the window", given(begun, hook(upgradeStarts), closed), "wait OutsideWindow"},
		{"it comes before the hop's", given(begun, hook(hopStarts), hook(upgradeStarts)), "run hooks BeforeUpgrade"},
		{"which comes before the machine's", given(begun, hook(turnStarts), hook(hopStarts)), "run hooks BeforeHop cp"},
		{"and all before the hold", given(begun, hook(turnStarts)), "run hooks BeforeMachine cp cp1"},
		{"which waits for them", given(begun, hook(turnStarts), running(turnStarts, "cp", "cp1")), "wait RunningHook"},
		{"and follows", given(begun, hook(turnStarts), passed(turnStarts, "cp", "cp1")), "arm cp"},
		{"hooks of one point run in order", given(begun, hook(hopStarts), hook(hopStarts, func(h *inplacev1.Hook) { h.Name = "next" }), running(hopStarts, "cp")), "wait RunningHook"},
		{"a failure stops the rollout", given(begun, hook(hopStarts), failed(hopStarts, "cp")), "stall HookFailed"},
		{"unless it is to be ignored", given(begun, hook(hopStarts, func(h *inplacev1.Hook) { h.FailurePolicy = inplacev1.FailurePolicyIgnore }), failed(hopStarts, "cp")), "arm cp"},
		{"or its machine is skipped", given(single, hook(turnStarts), failed(turnStarts, "md", "w4"), skipped("w4"), passed(turnStarts, "md", "w1")), "drain w1"},
		{"a machine's last hook comes before the next machine", given(midControlPlane, hook(turnEnds)), "run hooks AfterMachine cp cp1"},
		{"and after its clean-up", given(midControlPlane, tidying("cp1"), hook(turnEnds)), "wait CleaningUp"},
		{"even under a suspension", given(midControlPlane, hook(turnEnds), suspended), "run hooks AfterMachine cp cp1"},
		{"but not under someone else's pause", given(single, upgraded("md", "w1"), withAfterMachine, finds(plan.Wait, preflight.PausedCheck)), "wait Paused"},
		{"its failure inside the hop keeps the hold", given(midControlPlane, hook(turnEnds), failed(turnEnds, "cp", "cp1")), "stall HookFailed"},
		{"at the hop's end it does not", given(controlPlaneRuns, withAfterMachine, failed(turnEnds, "cp", "cp2")), "record"},
		{"though the hop's own hook waits", given(controlPlaneBack, withAfterMachine, failed(turnEnds, "cp", "cp2"), hook(hopEnds)), "stall HookFailed"},
		{"workers' hooks keep to the pace", given(double, hook(turnStarts)), "run hooks BeforeMachine md w1 BeforeMachine md w2"},
		{"before the drain", given(double, hook(turnStarts), running(turnStarts, "md", "w1", "w2")), "wait RunningHook"},
		{"and after the upgrade", given(double, upgraded("md", "w1"), withAfterMachine, running(turnEnds, "md", "w1")), "drain w2"},
		{"a skipped machine keeps no place for hooks that it will not get", given(single, upgraded("md", "w1"), withAfterMachine, skipped("w1")), "drain w2"},
		{"and its stuck hook hides no other wait", given(single, upgraded("md", "w1"), withAfterMachine, running(turnEnds, "md", "w1"), unreachable, skipped("w1"), closed), "wait OutsideWindow"},
		{"a turn that has begun outlasts its window", given(double, hook(turnStarts), passed(turnStarts, "md", "w2"), closed), "drain w2"},
		{"but not by long", given(double, hook(turnStarts), passed(turnStarts, "md", "w2"), closed, after(2*time.Minute)), "wait OutsideWindow"},
		{"the hand-back waits for the last machine's hook", given(workersRun, withAfterMachine, running(turnEnds, "md", "w1")), "wait RunningHook"},
		{"the hop's hook waits for the hand-back", given(workersRun, hook(hopEnds), passed(hopEnds, "cp")), "arm md"},
		{"and comes before the next hop", given(controlPlaneBack, hook(hopEnds)), "run hooks AfterHop cp"},
		{"the last hook waits for the last worker", given(controlPlaneBack, hook(upgradeEnds)), "drain w1"},
		{"and for the last hop's hook", given(workersRun, recorded("md"), hook(upgradeEnds), hook(hopEnds), passed(hopEnds, "cp")), "run hooks AfterHop md"},
		{"success waits for it", given(workersRun, recorded("md"), hook(upgradeEnds)), "run hooks AfterUpgrade"},
		{"and follows", given(workersRun, recorded("md"), hook(upgradeEnds), passed(upgradeEnds, "")), "succeed"},
		{"a cancel gets past its failure, and is no success", given(workersRun, recorded("md"), hook(upgradeEnds), failed(upgradeEnds, ""), withdrawn), "cancel"},
		{"a cancel lets an upgraded machine have its hook", given(workersRun, withAfterMachine, withdrawn), "run hooks AfterMachine md w1"},
		{"and waits for it", given(workersRun, withAfterMachine, running(turnEnds, "md", "w1"), withdrawn), "wait RunningHook"},
		{"unless it is stuck", given(workersRun, withAfterMachine, running(turnEnds, "md", "w1"), unreachable, withdrawn), "arm md"},
		{"a hop that is through has its hook too", given(controlPlaneBack, hook(hopEnds), withdrawn, in(inplacev1.MachineUpgradeCancelled, inplacev1.GoalStop, "w1")), "run hooks AfterHop cp"},
		{"a hook that comes late runs at the pace", given(single, upgraded("md", "w1"), upgraded("md", "w2"), hook(turnEnds)), "run hooks AfterMachine cp cp1"},
		{"a failure is no less of one while the cluster is away", given(single, hook(turnStarts), failed(turnStarts, "md", "w1"), blind), "stall HookFailed"},
		{"an abandon waits for none", given(workersRun, withAfterMachine, abandoned), "arm md"},
		{"a guard is disarmed for a hook that has become due", given(begun, held(capi.Armed, "cp"), hook(hopStarts)), "end hold"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if next := decide(test.when); inShort(next) != test.want {
				t.Errorf("decided %q (%s), want %q", inShort(next), next.Message, test.want)
			}
		})
	}
}

func TestAWaitEndsWhenItsTimeComes(t *testing.T) {
	g := NewWithT(t)
	g.Expect(decide(given(single, closed)).LookAgain).To(Equal(outcome.Idle), "the clock may jump")
	g.Expect(decide(given(single, closed, after(time.Hour-time.Second))).LookAgain).To(Equal(time.Second))
}

func TestPodsAreCountedBeforeAnyTurn(t *testing.T) {
	for _, s := range []*situation{
		given(staged), given(begun), given(midControlPlane), given(double, upgrading("w1")), given(single, hook(turnStarts)),
	} {
		if next := decide(s); !next.starts {
			t.Errorf("%q does not count them", inShort(next))
		}
	}
	for _, s := range []*situation{
		given(single, drained("w1")), given(workersRun), given(midControlPlane, hook(turnEnds)),
		// The turn itself may be why they are not Ready.
		given(double, hook(turnStarts), passed(turnStarts, "md", "w2")), given(begun, hook(turnStarts), passed(turnStarts, "cp", "cp1")),
		given(single, editMember(func(m *member) { m.unfinished = true }, "w1")),
		given(single, hook(turnStarts), passed(turnStarts, "md", "w1"), after(2*time.Minute)),
	} {
		if next := decide(s); next.starts {
			t.Errorf("%q would wait for them", inShort(next))
		}
	}
}
