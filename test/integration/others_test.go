package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestPauseByOthersIsWaitedOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.patch(c.object(), `{"spec": {"paused": true}}`)
	c.patch(c.Created.MachineDeployment, `{"metadata": {"annotations": {%q: ""}}}`, clusterv1.PausedAnnotation)
	c.request(nextMinor)
	c.expectWaiting("Paused", "Cluster/demo", "someone else")
	if !c.paused() {
		t.Fatal("the pause was lifted")
	}

	c.patch(c.object(), `{"spec": {"paused": null}}`)
	c.expectWaiting("Paused", "MachineDeployment/demo-md-0")
	c.expectUntouched()

	c.patch(c.Created.MachineDeployment, `{"metadata": {"annotations": {%q: null}}}`, clusterv1.PausedAnnotation)
	c.expectUpgraded(nextMinor)
}

func TestCordonAndShieldByOthersSurvive(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 2)
	c.must(c.Workload.Patch(c.ctx, c.node("w1"), mergePatch(`{"spec": {"unschedulable": true}}`)))
	c.patch(c.machine("w1"), `{"metadata": {"annotations": {%q: ""}}}`, clusterv1.MachineSkipRemediationAnnotation)

	c.request(nextMinor)
	c.expectSucceeded(nextMinor)
	c.must(c.CheckVersion(c.ctx, nextMinor))
	for node, want := range map[string]bool{"w1": true, "w2": false} {
		cordoned, shielded := c.node(node).Spec.Unschedulable, metav1.HasAnnotation(c.machine(node).ObjectMeta, clusterv1.MachineSkipRemediationAnnotation)
		if cordoned != want || shielded != want {
			t.Errorf("%s: cordoned is %t and shielded is %t, want both %t", node, cordoned, shielded, want)
		}
	}
}

func TestNothingStartsDuringARollout(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, func(o *lab.Objects) {
		// The rollout waits until a Machine is deleted by hand.
		o.MachineDeployment.Spec.Rollout.Strategy.Type = clusterv1.OnDeleteMachineDeploymentStrategyType
	})
	c.patch(c.Created.MachineDeployment, templateVersionPatch, "v1.33.3")
	c.request(nextMinor)
	c.expectWaiting("RolloutInProgress", "MachineDeployment/demo-md-0", "Let it finish")
	c.expectUntouched()

	c.patch(c.Created.MachineDeployment, templateVersionPatch, oldVersion)
	c.expectSucceeded(nextMinor)
	c.must(c.CheckVersion(c.ctx, nextMinor))
	c.expectReplaced(0)
}
