package preflight

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

func podInApps(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: name}}
}

func TestDrainsWarnUnlessTheChoiceIsBlock(t *testing.T) {
	g := NewWithT(t)
	atStake := []workload.PodAtStake{
		{Pod: podInApps("db"), Budgets: workload.BlockingBudgets{"apps/quorum"}},
		{Pod: podInApps("cache"), EmptyDir: true},
		{Pod: podInApps("debug"), Unmanaged: true},
	}
	found := func(severity plan.Severity, check, says string) OmegaMatcher {
		return And(HaveField("Severity", severity), HaveField("Check", check), HaveField("Message", MatchRegexp(says)))
	}
	g.Expect(Drains("Cluster/demo", nil, inplacev1.DrainOptions{EmptyDirPods: inplacev1.PodBlock})).To(BeEmpty())
	g.Expect(Drains("Cluster/demo", atStake, inplacev1.DrainOptions{})).To(ConsistOf(
		found(plan.Warning, "DisruptionBudget", "Pod apps/db .* PodDisruptionBudget apps/quorum .* stall"),
		found(plan.Warning, "EmptyDirData", "Pod apps/cache.* drain.emptyDirPods"),
		found(plan.Warning, "UnmanagedPods", "Pod apps/debug.* drain.unmanagedPods"),
	))
	chosen := inplacev1.DrainOptions{OnTimeout: inplacev1.DrainTimeoutDelete, EmptyDirPods: inplacev1.PodBlock, UnmanagedPods: inplacev1.PodKeep}
	g.Expect(Drains("Cluster/demo", atStake, chosen)).To(ConsistOf(
		found(plan.Warning, "DisruptionBudget", "then delete"),
		found(plan.Error, "EmptyDirData", "Pod apps/cache.* drain.emptyDirPods is Block"),
	))
}

func TestDrainFindingsAreBounded(t *testing.T) {
	g := NewWithT(t)
	var atStake []workload.PodAtStake
	for i := range 1000 {
		name := fmt.Sprint("app-", i)
		atStake = append(atStake, workload.PodAtStake{Pod: podInApps(name), EmptyDir: true, Unmanaged: true, Budgets: workload.BlockingBudgets{"apps/" + name}})
	}
	found := Drains("Cluster/demo", atStake, inplacev1.DrainOptions{})
	g.Expect(found).To(HaveLen(maxBudgetFindings + 3))
	g.Expect(found).To(HaveEach(HaveField("Message", WithTransform(func(text string) int { return len(text) }, BeNumerically("<", 300)))))
	g.Expect(found[maxBudgetFindings].Message).To(ContainSubstring("and 992 more"))
}
