package integration

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func (c *cluster) runPod(name, node string, nodeSelector map[string]string, edits ...func(*corev1.Pod)) {
	c.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{NodeName: node, NodeSelector: nodeSelector, Containers: []corev1.Container{{Name: name, Image: name}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	c.must(c.Workload.Create(c.ctx, pod))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	c.must(c.Workload.Status().Update(c.ctx, pod))
}

// protect gives the app a budget that allows no disruption. No controller keeps its status here.
func (c *cluster) protect(name, app string) *policyv1.PodDisruptionBudget {
	c.t.Helper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: ptr.To(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}
	c.must(c.Workload.Create(c.ctx, budget))
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	c.must(c.Workload.Status().Update(c.ctx, budget))
	return budget
}

func (c *cluster) hasPod(name string) bool {
	c.t.Helper()
	err := c.Workload.Get(c.ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, &corev1.Pod{})
	c.must(client.IgnoreNotFound(err))
	return err == nil
}

func TestABudgetIsNotBypassedAndACancelUncordons(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 2)
	workers := c.nodes("w")
	c.runPod("db", workers[1], nil)
	budget := c.protect("db-budget", "db")

	c.request(nextMinor)
	c.expect(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", "kube-system/db", "db-budget")

	c.withdraw()
	c.expect(inplacev1.ClusterUpgradeCancelled, "Cancelled")
	c.must(c.CheckNoMarks(c.ctx))
	c.expectUnchanged(workers[1])
	declared := []string{c.machine(workers[0]).Spec.Version, c.machine(workers[1]).Spec.Version, read(c, c.Created.MachineDeployment).Spec.Template.Spec.Version}
	if want := []string{nextMinor, oldVersion, oldVersion}; !slices.Equal(declared, want) || !c.hasPod("db") {
		t.Fatalf("the workers and their pool declare %v, want %v; the pod is there: %t", declared, want, c.hasPod("db"))
	}

	c.must(c.Workload.Delete(c.ctx, budget))
	c.request(nextMinor)
	if upgrade := c.expectUpgraded(nextMinor); upgrade.Name != "demo-v1.34.3-2" || upgrade.Status.Progress != "1/1" {
		t.Errorf("%s finished with the progress %s", upgrade.Name, upgrade.Status.Progress)
	}
}
