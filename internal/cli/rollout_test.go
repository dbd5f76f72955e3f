package cli_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// hookRun is a BeforeMachine hook of the running upgrade.
func hookRun(hook, machineName string, phase inplacev1.HookRunPhase, output ...string) *inplacev1.HookRun {
	run := &inplacev1.HookRun{
		TypeMeta: ours("HookRun"), ObjectMeta: machine(hook+"-"+machineName, "").ObjectMeta,
		Spec:   inplacev1.HookRunSpec{ClusterName: "prod", Hook: hook, Point: inplacev1.BeforeMachine, MachineName: machineName, To: "v1.34.3"},
		Status: inplacev1.HookRunStatus{Phase: phase, Output: output},
	}
	if phase != inplacev1.HookRunRunning {
		run.Status.FinishedAt = ago(9 * time.Minute)
	}
	return run
}

func withFailedHook(u *inplacev1.ClusterUpgrade, severity string, run *inplacev1.HookRun) *inplacev1.ClusterUpgrade {
	u.Status.Findings = append(u.Status.Findings, inplacev1.Finding{Severity: severity, Check: "HookFailed", Object: "HookRun/" + run.Name, Message: "has failed."})
	if severity == "Error" {
		stalled(u, "HookRun/"+run.Name+": has failed.")
	}
	return u
}

func TestWaitsSayWhatEndsThem(t *testing.T) {
	r := newRig(t)
	suspended, closed := waitingFor("Suspended", "Nothing starts until spec.suspend is unset."), waitingFor("OutsideWindow", "UpgradePolicy/nightly: has no window open.")
	suspended.Status.Phase, closed.Status.NextWindowAt = inplacev1.ClusterUpgradeSuspended, ago(-16*time.Hour)
	failed := hookRun("quiesce", "worker", "Failed")
	states := []*inplacev1.ClusterUpgrade{awaitingApproval(), suspended, closed, withFailedHook(running(), "Error", failed)}
	for _, u := range append(states, withFailedHook(running(), "Warning", failed)) {
		r.put(u)
		r.run(0, "status prod")
	}

	r.put(states[0])
	watch := r.start("status prod --watch")
	r.awaitWatches(3)
	for _, u := range states[1:] {
		r.put(u)
	}
	watch.await("stalled until")
	r.put(hookRun("quiesce", "worker", "Running"), hookRun("quiesce", "worker", "Running", "more output is no news"), failed)
	watch.await("Failed")
	r.put(withFailedHook(ended(running(), inplacev1.ClusterUpgradeSucceeded), "Warning", failed))
	watch.end(0)
	r.run(0, "history")
	r.golden()
}

func TestRetryOfHooks(t *testing.T) {
	r := newRig(t)
	first, second, ignored := hookRun("quiesce", "worker", "Failed"), hookRun("quiesce", "worker-2", "Failed"), hookRun("notify", "worker", "Failed")
	pinned := &inplacev1.PinnedPolicy{TypeMeta: ours("PinnedPolicy"), ObjectMeta: meta("prod-v1.34.3")}
	r.put(withFailedHook(withFailedHook(withFailedHook(running(), "Warning", ignored), "Error", second), "Error", first))
	r.put(first, second, ignored, pinned, hookRun("quiesce", "cp-a", "Succeeded"), machine("worker", "Staged"))
	r.run(0, "retry worker", "retry prod --reload-policy")
	r.run(1, "retry prod")
	r.run(0, "retry prod --reload-policy")

	// The old hook must not run again for someone who has asked for the new one.
	r.put(first, pinned)
	r.refuse("DELETE pinnedpolicies", forbidden("not yours"))
	r.run(1, "retry prod --reload-policy")

	r.put(ended(running(), inplacev1.ClusterUpgradeCancelled))
	r.run(1, "retry prod", "retry prod --reload-policy")
	r.golden()
}

func TestLogsOfHooks(t *testing.T) {
	r := newRig(t)
	r.put(hookRun("quiesce", "cp-a", "Succeeded", "done", hostile), hookRun("quiesce", "worker", "Running", "one"))
	r.run(0, "logs HookRun/quiesce-cp-a-4f09c1", "logs cp-a --hook quiesce -o json", "logs prod --hook quiesce")
	r.run(2, "logs hookrun/none", "logs prod --hook notify")

	logs := r.start("logs worker --hook quiesce -f")
	r.awaitWatches(1)
	r.put(hookRun("quiesce", "worker", "Running", "one", "two"), hookRun("quiesce", "worker", "Failed", "two", "three"))
	logs.end(0)
	r.golden()
}

func TestNoCommandNeedsHookRuns(t *testing.T) {
	for name, refusal := range map[string]*apierrors.StatusError{"no rights": forbidden("not yours"), "no such kind": apierrors.NewNotFound(schema.GroupResource{}, "")} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.refuse("GET hookruns", refusal)
			r.put(running(), machine("worker", "Failed"))
			r.run(0, "status prod", "logs worker", "retry prod")

			watch := r.start("status prod --watch")
			r.awaitWatches(2)
			r.put(ended(running(), inplacev1.ClusterUpgradeSucceeded))
			watch.end(0)
			r.run(0, "history prod")
			r.Expect(r.transcript.String()).NotTo(ContainSubstring("Hook"))
		})
	}
}
