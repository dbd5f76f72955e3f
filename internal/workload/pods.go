package workload

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// podsPerPage bounds the memory that a cluster's pods take.
const podsPerPage = 500

// Pods is how ready a cluster's pods are. Those that have finished, and our own, do not count.
type Pods struct {
	Total int

	// Unready has namespace/name, sorted.
	Unready []string
}

// ObservePods reads every pod.
func (w *Cluster) ObservePods(ctx context.Context) (Pods, error) {
	var pods Pods
	for page, more := "", true; more; more = page != "" {
		var list corev1.PodList
		if err := w.client.List(ctx, &list, client.Limit(podsPerPage), client.Continue(page)); err != nil {
			return Pods{}, errors.Wrap(err, "listing Pods")
		}
		for i := range list.Items {
			pod := &list.Items[i]
			if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || isOurs(pod) {
				continue
			}
			if pods.Total++; !isReady(pod) {
				pods.Unready = append(pods.Unready, client.ObjectKeyFromObject(pod).String())
			}
		}
		page = list.Continue
	}
	slices.Sort(pods.Unready)
	return pods, nil
}

// isOurs reports whether the pod delivers the agent or runs a hook.
func isOurs(pod *corev1.Pod) bool {
	return metav1.HasLabel(pod.ObjectMeta, "inplace.cluster.x-k8s.io/agent") || metav1.HasLabel(pod.ObjectMeta, "inplace.cluster.x-k8s.io/hook")
}
