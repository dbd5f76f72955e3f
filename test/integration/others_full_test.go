//go:build e2efull

package integration

import (
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullPauseByOthersIsWaitedOut(t *testing.T) {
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

func TestFullNothingStartsDuringARollout(t *testing.T) {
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
