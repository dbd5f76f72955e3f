package hookrun

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const running, succeeded, failed = inplacev1.HookRunRunning, inplacev1.HookRunSucceeded, inplacev1.HookRunFailed

var script = inplacev1.Hook{Script: "true"}

// move makes the HookRun anew, as clusterctl does: with its annotations, another UID and no status.
func (r *rig) move() {
	run := r.run()
	r.must(r.management.Delete(r.ctx, run))
	r.createRun(run.Annotations)
	r.restartManager()
}

func (r *rig) pause(paused bool) {
	edit(r, &clusterv1.Cluster{ObjectMeta: named("prod")}, func(c *clusterv1.Cluster) { c.Spec.Paused = &paused })
}

func (r *rig) deleteMachine() {
	r.must(r.management.Delete(r.ctx, &clusterv1.Machine{ObjectMeta: named("m1")}))
}

func TestAScriptIsToldItsOccasionAndItsEndIsRecorded(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.node.answers(answer{log: []string{"\x1b[2Jdone"}})
		r.Expect(r.expect(0, succeeded, "HookSucceeded").Succeeded).To(BeTrue())
		r.Expect(r.node.ran).To(HaveExactElements(And(HaveField("NodeName", "w1"), HaveField("TimeoutSeconds", int64(300)))))
		r.Expect(r.node.ran[0].Script.Env).To(Equal(map[string]string{
			"INPLACE_HOOK": "quiesce", "INPLACE_POINT": "BeforeMachine", "INPLACE_CLUSTER": "prod", "INPLACE_NAMESPACE": "ns",
			"INPLACE_POOL": "MachineDeployment/md", "INPLACE_ROLE": "Worker", "INPLACE_MACHINE": "m1", "INPLACE_NODE": "w1",
			"INPLACE_FROM_VERSION": "v1.33.4", "INPLACE_TO_VERSION": "v1.34.3",
		}))
		r.Expect(r.run().Status.Output).To(HaveExactElements(" [2Jdone"))
		r.Expect(r.run().Status.FinishedAt).NotTo(BeZero())
		r.Expect(savedstatus.On(r.run())).To(BeTrue())
		r.Expect(capi.BlocksMove(r.run())).To(BeFalse())
		r.Expect(r.events.Events).To(HaveLen(2))
	})
}

func TestAFailureSaysWhatToDoAndOnlyADeletionRunsItAgain(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.node.answers(answer{failure: &job.Failure{Reason: job.HookFailed, Message: "exit status 3"}, log: []string{"checking", "not clean"}})
		const message = `Hook quiesce (BeforeMachine, Machine/m1) failed: exit status 3. Its last line was "not clean"; status.output has more. ` +
			`Delete HookRun/run to run it again. To take up a corrected policy, first delete PinnedPolicy/up, or use "clusterctl inplace retry prod --reload-policy".`
		r.expect(0, failed, "HookFailed", message)
		r.node.answers(answer{})
		r.move()
		r.expect(time.Hour, failed, "HookFailed", message)

		r.must(r.management.Delete(r.ctx, r.run()))
		r.createRun(nil)
		r.expect(0, succeeded, "HookSucceeded")
		r.Expect(r.node.ran).To(HaveLen(2))
	})
}

func TestASuccessThatOnlyTheNodeKnowsOfIsNotRepeatedAfterAMove(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.statusErr = errors.New("away")
		_, _ = r.reconciler.Reconcile(r.ctx, request)
		synctest.Wait()
		r.Expect(savedstatus.On(r.run())).To(BeFalse())
		r.Expect(capi.BlocksMove(r.run())).To(BeTrue())
		r.statusErr = nil
		r.move()
		r.expect(0, succeeded, "HookSucceeded")
		r.Expect(r.node.ran).To(HaveLen(1))
	})
}

func TestASuccessIsSavedBeforeTheStatusShowsIt(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.statusErr = errors.New("away")
		r.Expect(r.work(0)).To(HaveOccurred())
		r.statusErr = nil
		r.node.answers(answer{err: errors.New("no route to host")})
		r.restartManager()
		r.expect(0, succeeded, "HookSucceeded")
	})
}

func TestASavedStatusThatCannotBeReadIsNoReasonToRun(t *testing.T) {
	withRig(t, script, func(r *rig) {
		edit(r, r.run(), func(run *inplacev1.HookRun) {
			run.Annotations = map[string]string{inplacev1.SavedStatusAnnotation: "{"}
		})
		r.expect(0, failed, "SavedStatusUnreadable", "Delete HookRun/run")
		r.Expect(r.node.ran).To(BeEmpty())
	})
}

func TestANodeThatDoesNotTakeTheJobIsTriedAgain(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.node.answers(answer{err: &transport.Error{Reason: transport.Unreachable, Err: errors.New("no route to host")}})
		for range 30 {
			r.Expect(r.expect(time.Minute, running, "HostUnreachable", "no route to host. Check").Stalled).To(BeTrue())
		}
		r.node.answers(answer{refusal: &job.Failure{Reason: job.DiskFull, Message: "no space left"}})
		r.Expect(r.expect(2*time.Minute, running, "HookRefused", "no space left").Stalled).To(BeTrue())
		r.node.answers(answer{})
		r.expect(2*time.Minute, succeeded, "HookSucceeded")
	})
}

func TestABusyNodeIsAskedAgainSoon(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.node.answers(answer{refusal: &job.Failure{Reason: job.NodeBusy, Message: "CleanUp job x is still running"}})
		r.Expect(r.expect(0, running, "NodeBusy", "CleanUp job x").Stalled).To(BeFalse())
		r.node.answers(answer{})
		r.expect(250*time.Millisecond, succeeded, "HookSucceeded")
	})
}

func TestAScriptFailsWithItsMachine(t *testing.T) {
	for _, begun := range []bool{false, true} {
		withRig(t, script, func(r *rig) {
			if r.node.answers(answer{hangs: true}); begun {
				r.expect(0, running, "HookRunning")
			}
			r.deleteMachine()
			r.expect(0, failed, "MachineGone", "Machine/m1 has been deleted")
		})
	}
}

func TestNothingBeginsOrIsConcludedWhileAMoveMayBeUnderWay(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.node.answers(answer{hangs: true})
		r.pause(true)
		r.expect(0, "", "Waiting", "Cluster/prod is unpaused")
		r.Expect(r.run().Annotations).To(BeEmpty())
		r.pause(false)
		r.expect(0, running, "HookRunning")
		r.pause(true)
		r.deleteMachine()
		r.expect(0, running, "Waiting", "Cluster/prod is unpaused")
	})
}

func TestAHookWaitsForItsPinnedPolicyAndFailsIfThatHasDroppedIt(t *testing.T) {
	withRig(t, script, func(r *rig) {
		r.must(r.management.Delete(r.ctx, &inplacev1.PinnedPolicy{ObjectMeta: named("up")}))
		r.expect(0, "", "Waiting", "PinnedPolicy/up")
		r.must(r.management.Create(r.ctx, &inplacev1.PinnedPolicy{ObjectMeta: named("up")}))
		r.expect(0, failed, "HookNotFound")
	})
}

func TestClusterDataIsBoundedAndSaysWhatItLacks(t *testing.T) {
	g, cluster := NewWithT(t), &clusterv1.Cluster{}
	g.Expect(clusterData(cluster)).To(MatchJSON(`{"labels": {}, "annotations": {}}`))

	cluster.Labels = map[string]string{"site": "edge"}
	cluster.Annotations = map[string]string{
		corev1.LastAppliedConfigAnnotation: "{}", "note": "\x00$(x)", "a": strings.Repeat("<", 10_000), "b": strings.Repeat("<", 10_001),
	}
	var got data
	g.Expect(len(clusterData(cluster))).To(BeNumerically("<=", job.MaxDataBytes))
	g.Expect(json.Unmarshal(clusterData(cluster), &got)).To(Succeed())
	g.Expect(got).To(Equal(data{Labels: cluster.Labels, Annotations: map[string]string{"note": "\x00$(x)", "a": cluster.Annotations["a"]}, Omitted: 1}))
}
