package preflight

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// maxBudgetFindings is how many budgets get a finding of their own. One more finding stands for the rest.
const maxBudgetFindings = 5

// Drains finds what the drains ahead would lose, and what would block them. cluster is the object of each finding.
func Drains(cluster string, atStake []workload.PodAtStake, options inplacev1.DrainOptions) []plan.Finding {
	var emptyDir, unmanaged []*corev1.Pod
	byBudget := map[string][]*corev1.Pod{}
	for _, p := range atStake {
		if p.EmptyDir {
			emptyDir = append(emptyDir, p.Pod)
		}
		if p.Unmanaged {
			unmanaged = append(unmanaged, p.Pod)
		}
		if len(p.Budgets) > 0 {
			byBudget[p.Budgets.String()] = append(byBudget[p.Budgets.String()], p.Pod)
		}
	}
	return slices.Concat(
		blockedByBudgets(cluster, byBudget, options.OnTimeout),
		lostByEviction(cluster, "EmptyDirData", "has drains ahead that would lose the emptyDir data of", "emptyDirPods", options.EmptyDirPods, emptyDir),
		lostByEviction(cluster, "UnmanagedPods", "has drains ahead, after which no controller would recreate", "unmanagedPods", options.UnmanagedPods, unmanaged),
	)
}

// blockedByBudgets only warns, since a budget may well allow a disruption by the time of the drain.
func blockedByBudgets(cluster string, byBudget map[string][]*corev1.Pod, onTimeout inplacev1.DrainTimeoutAction) []plan.Finding {
	const check = "DisruptionBudget"
	consequence := "The upgrade would stall at the drain's timeout."
	if onTimeout == inplacev1.DrainTimeoutDelete {
		consequence = "The drain would wait for its timeout, and then delete what is left."
	}
	var findings findings
	var rest []*corev1.Pod
	for i, cause := range slices.Sorted(maps.Keys(byBudget)) {
		if i >= maxBudgetFindings {
			rest = append(rest, byBudget[cause]...)
			continue
		}
		findings.add(plan.Warning, check, cluster, "cannot evict %s now, since %s. %s Add replicas, or change the budget.", workload.NamePods(byBudget[cause]), cause, consequence)
	}
	if len(rest) > 0 {
		findings.add(plan.Warning, check, cluster, "cannot evict %s now either, because of further budgets. Find them with kubectl get poddisruptionbudgets -A.", workload.NamePods(rest))
	}
	return findings
}

func lostByEviction(cluster, check, loss, field string, handling inplacev1.PodHandling, pods []*corev1.Pod) []plan.Finding {
	var findings findings
	switch {
	case len(pods) == 0, handling == inplacev1.PodKeep:
	case handling == inplacev1.PodBlock:
		findings.add(plan.Error, check, cluster, "%s %s, and the UpgradePolicy's drain.%s is Block. Remove such pods, or set it to Evict or Keep.",
			loss, workload.NamePods(pods), field)
	default:
		findings.add(plan.Warning, check, cluster, "%s %s. To prevent that, set the UpgradePolicy's drain.%s to Keep or Block.",
			loss, workload.NamePods(pods), field)
	}
	return findings
}
