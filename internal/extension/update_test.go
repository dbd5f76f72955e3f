package extension

import (
	"context"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

func (r *rig) expectWaiting(machine, version, text string) {
	r.t.Helper()
	r.Expect(r.update(machine, version)).To(And(HaveField("RetryAfterSeconds", BeNumerically(">", 0)), HaveField("Message", ContainSubstring(text))))
}

func (r *rig) expectGoal(goal inplacev1.MachineUpgradeGoal) {
	r.t.Helper()
	r.Expect(r.upgrades()).To(ConsistOf(HaveField("Spec.Goal", goal)))
}

// bringTo takes cp1 on its way to nextMinor as far as the phase, and leaves out the word that would follow.
func (r *rig) bringTo(phase inplacev1.MachineUpgradePhase) {
	r.mark("cp1", nextMinor)
	for _, next := range []inplacev1.MachineUpgradePhase{inplacev1.MachineUpgradeStaged, inplacev1.MachineUpgradeDrained, phase} {
		r.update("cp1", nextMinor)
		if r.reach(next); next == phase {
			return
		}
	}
}

func TestEachGoalIsGivenOnceTheLastIsReached(t *testing.T) {
	r := newRig(t)
	r.mark("cp1", nextMinor)
	for _, step := range []struct {
		goal    inplacev1.MachineUpgradeGoal
		reaches inplacev1.MachineUpgradePhase
	}{
		{inplacev1.GoalStage, inplacev1.MachineUpgradeStaged},
		{inplacev1.GoalDrain, inplacev1.MachineUpgradeDrained},
		{inplacev1.GoalUpgrade, inplacev1.MachineUpgradeSucceeded},
	} {
		for range 3 {
			r.expectWaiting("cp1", nextMinor, "Machine/cp1")
			r.expectGoal(step.goal)
		}
		r.reach(step.reaches)
	}
	r.expectWaiting("cp1", nextMinor, "does not run "+nextMinor)
	r.run(nextMinor, "cp1")
	r.Expect(r.update("cp1", nextMinor).RetryAfterSeconds).To(BeZero())
}

func TestOnlyTheFirstControlPlaneMachineApplies(t *testing.T) {
	for want, upgraded := range map[bool][]string{true: nil, false: {"cp3"}} {
		r := newRig(t)
		r.run(nextMinor, upgraded...)
		r.bringTo(inplacev1.MachineUpgradeDrained)
		r.Expect(r.upgrades()[0].Spec).To(And(HaveField("Kubeadm.Apply", want), HaveField("Drain", true)), "after %v", upgraded)
	}
}

func TestEveryCheckStandsBeforeEveryGoal(t *testing.T) {
	annotate := func(machine, key string) func(*rig) {
		return func(r *rig) {
			edit(r, machine, func(m *clusterv1.Machine) { metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, nextMinor) })
		}
	}
	for text, spoil := range map[string]func(*rig){
		"Node w2 is not Ready":                    func(r *rig) { r.setReady("w2", corev1.ConditionFalse) },
		"Cluster/edge: was paused":                func(r *rig) { edit(r, "edge", func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) }) },
		"Machine/cp2: may be between two":         annotate("cp2", inplacev1.UnfinishedAnnotation),
		"Machine/w1: is marked for remediation":   annotate("w1", clusterv1.RemediateMachineAnnotation),
		"has 2 Machines and wants 3":              func(r *rig) { r.must(r.Client.Delete(t.Context(), &clusterv1.Machine{ObjectMeta: named("cp3")})) },
		"ClusterUpgrade/annotated: is working on": (*rig).claimForClusterUpgrade,
		"would skip a minor version":              func(r *rig) { r.run("v1.32.3", "cp1") },
	} {
		t.Run(text, func(t *testing.T) {
			r := newRig(t)
			r.mark("cp1", nextMinor)
			spoil(r)
			r.expectWaiting("cp1", nextMinor, text)
			r.Expect(r.upgrades()).To(BeEmpty())

			for phase, goal := range map[inplacev1.MachineUpgradePhase]inplacev1.MachineUpgradeGoal{
				inplacev1.MachineUpgradeStaged: inplacev1.GoalStage, inplacev1.MachineUpgradeDrained: inplacev1.GoalDrain,
			} {
				r := newRig(t)
				r.bringTo(phase)
				spoil(r)
				r.expectWaiting("cp1", nextMinor, text)
				r.expectGoal(goal)
			}
		})
	}
}

func TestAnEtcdThatCannotBeAskedIsNotCalledHealthy(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeDrained)
	edit(r, "cp", func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.Endpoints = nil
	})
	r.expectWaiting("cp1", nextMinor, "reading the etcd CA")
	r.expectGoal(inplacev1.GoalDrain)
}

func TestAWorkerLetsTheControlPlaneGoFirst(t *testing.T) {
	r := newRig(t)
	r.mark("w1", nextMinor)
	r.run(nextMinor, "cp1", "cp2")
	r.expectWaiting("w1", nextMinor, "Machine/cp3: still runs an older minor")
	r.Expect(r.claimant()).To(BeEmpty())

	r.run(nextMinor, "cp3")
	r.update("w1", nextMinor)
	r.expectGoal(inplacev1.GoalStage)
}

func TestOfTwoMachinesThatAskAtOnceOneGoes(t *testing.T) {
	r := newRig(t)
	machines := []string{"w1", "w2"}
	var bothDecided, calls sync.WaitGroup
	for _, machine := range machines {
		r.mark(machine, nextPatch)
		bothDecided.Add(1)
	}
	replica := *r.Extension
	replica.Client = interceptor.NewClient(r.Client.(client.WithWatch), interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
			bothDecided.Done()
			bothDecided.Wait()
			return c.Patch(ctx, object, patch, options...)
		},
	})
	for _, machine := range machines {
		calls.Go(func() {
			response := &runtimehooksv1.UpdateMachineResponse{}
			if err := replica.updateMachine(t.Context(), updateRequest(machine, nextPatch), response); err != nil || response.RetryAfterSeconds == 0 {
				t.Errorf("%s got %v, %+v", machine, err, response)
			}
		})
	}
	calls.Wait()

	r.Expect(r.upgrades()).To(HaveLen(1))
	winner := r.upgrades()[0].Spec.MachineName
	r.Expect(r.claimant()).To(Equal(claimOf(winner)))
	r.expectWaiting(map[string]string{"w1": "w2", "w2": "w1"}[winner], nextPatch, "Machine/"+winner+": goes first")
}

func TestKCPIsNotToldToGoOnWhileItWouldDeleteTheNextMachine(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeSucceeded)
	r.run(nextMinor, "cp1")
	setCondition := func(status metav1.ConditionStatus) {
		edit(r, "cp2", func(m *clusterv1.Machine) {
			m.Status.Conditions = []metav1.Condition{{Type: "SchedulerPodHealthy", Status: status}}
		})
	}

	r.setReady("cp2", corev1.ConditionUnknown)
	r.expectWaiting("cp1", nextMinor, "Node cp2 is not Ready")
	r.setReady("cp2", corev1.ConditionTrue)
	setCondition(metav1.ConditionUnknown)
	r.expectWaiting("cp1", nextMinor, "Machine/cp2: has SchedulerPodHealthy=Unknown")
	setCondition(metav1.ConditionTrue)
	r.Expect(r.update("cp1", nextMinor).RetryAfterSeconds).To(BeZero())
}

func TestAFailureIsShownAndNotRepeated(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeFailed)
	edit(r, r.upgrades()[0].Name, func(m *inplacev1.MachineUpgrade) {
		outcome.Stalled("KubeadmFailed", "It was rolled back.").SetConditions(m)
	})
	for range 2 {
		r.expectWaiting("cp1", nextMinor, "It was rolled back.")
	}
}

func TestStagingStartsOverWithANewPolicyOrAfterACancel(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeStaged)
	r.create(&inplacev1.UpgradePolicy{ObjectMeta: named("mirror")})
	for range 2 {
		r.expectWaiting("cp1", nextMinor, "starting over")
		r.update("cp1", nextMinor)
		r.Expect(r.upgrades()).To(ConsistOf(And(HaveField("Spec.Policy", "fleet/mirror"), HaveField("Status", BeZero()))))
		r.reach(inplacev1.MachineUpgradeCancelled)
	}
}

func TestACatalogThatDropsTheVersionStopsTheUpdateBeforeTheDrain(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeStaged)
	withoutTheVersionInTheCatalog(r)
	r.expectWaiting("cp1", nextMinor, "does not list "+nextMinor)
	r.expectGoal(inplacev1.GoalStage)
}
