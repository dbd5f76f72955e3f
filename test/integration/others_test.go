package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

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
