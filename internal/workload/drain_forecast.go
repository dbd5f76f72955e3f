package workload

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// PodAtStake is a pod that a drain would have to remove, and would lose something by or fail to.
type PodAtStake struct {
	Pod                 *corev1.Pod
	EmptyDir, Unmanaged bool
	Budgets             BlockingBudgets
}

// ForecastDrains returns what is at stake if each Machine's node were drained now, and alone. It changes nothing, and
// reads the cluster once however many Machines there are.
func (w *Cluster) ForecastDrains(ctx context.Context, machines []*clusterv1.Machine, options inplacev1.DrainOptions) ([]PodAtStake, error) {
	machines = slices.DeleteFunc(slices.Clone(machines), func(m *clusterv1.Machine) bool { return excludedFromDrains(m) || !m.Status.NodeRef.IsDefined() })
	if len(machines) == 0 {
		return nil, nil
	}
	all, err := w.readBudgets(ctx)
	if err != nil {
		return nil, err
	}
	onNode := map[string][]*corev1.Pod{}
	for _, machine := range machines {
		onNode[machine.Status.NodeRef.Name] = nil
	}
	if err := each(ctx, w.client, &corev1.PodList{}, func(pod *corev1.Pod) {
		pods, drained := onNode[pod.Spec.NodeName]
		if drained && concernsDrain(pod) && pod.DeletionTimestamp.IsZero() && (hasEmptyDir(pod) || unmanaged(pod) || len(all.blocking(pod)) > 0) {
			onNode[pod.Spec.NodeName] = append(pods, slim(pod))
		}
	}); err != nil {
		return nil, err
	}
	nodes, err := w.readPlaces(ctx)
	if err != nil {
		return nil, err
	}
	sorter, err := w.newSorter(ctx, nodes, options)
	if err != nil {
		return nil, err
	}

	var atStake []PodAtStake
	for _, machine := range machines {
		sorted, err := sorter.sort(ctx, machine, onNode[machine.Status.NodeRef.Name])
		if err != nil {
			return nil, err
		}
		pods := sorted.evicted
		for _, blocking := range sorted.blocking {
			pods = append(pods, blocking...)
		}
		for _, pod := range pods {
			atStake = append(atStake, PodAtStake{Pod: pod, EmptyDir: hasEmptyDir(pod), Unmanaged: unmanaged(pod), Budgets: all.blocking(pod)})
		}
	}
	return atStake, nil
}

// slim returns a copy without the bulk of a pod, and lets go of the page that it came in.
func slim(pod *corev1.Pod) *corev1.Pod {
	kept := *pod
	kept.ManagedFields, kept.Spec.Containers, kept.Spec.InitContainers = nil, nil, nil
	kept.Status = corev1.PodStatus{Phase: pod.Status.Phase, Conditions: pod.Status.Conditions}
	return &kept
}
