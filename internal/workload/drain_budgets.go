package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clog "sigs.k8s.io/cluster-api/util/log"
)

// budgets are a cluster's PodDisruptionBudgets, by namespace and in the order of their names.
type budgets map[string][]budget

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func (w *Cluster) readBudgets(ctx context.Context) (budgets, error) {
	all := budgets{}
	return all, each(ctx, w.client, &policyv1.PodDisruptionBudgetList{}, func(b *policyv1.PodDisruptionBudget) {
		// To the API server too, an invalid selector matches nothing.
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			all[b.Namespace] = append(all[b.Namespace], budget{b, selector})
		}
	})
}

// BlockingBudgets are those, as namespace/name, because of which a pod cannot be evicted.
type BlockingBudgets []string

// String says how they block it.
func (b BlockingBudgets) String() string {
	if len(b) == 1 {
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption", b[0])
	}
	return fmt.Sprintf("the PodDisruptionBudgets %s overlap, and Kubernetes evicts no pod that has more than one", clog.ListToString(b, strings.Clone, namedPods))
}

func (all budgets) cover(pod *corev1.Pod) bool {
	return slices.ContainsFunc(all[pod.Namespace], func(b budget) bool { return b.selector.Matches(labels.Set(pod.Labels)) })
}

// blocking judges as the API server does.
func (all budgets) blocking(pod *corev1.Pod) (names BlockingBudgets) {
	var last budget
	for _, b := range all[pod.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			names, last = append(names, b.Namespace+"/"+b.Name), b
		}
	}
	if pod.Status.Phase == corev1.PodPending || (len(names) == 1 && last.allows(pod)) {
		return nil
	}
	return names
}

func (b budget) allows(pod *corev1.Pod) bool {
	if !serving(pod) && (ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		(b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy)) {
		return true
	}
	return b.Status.ObservedGeneration >= b.Generation && b.Status.DisruptionsAllowed > 0
}
