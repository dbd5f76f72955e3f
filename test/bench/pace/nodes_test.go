//go:build bench

package pace

import (
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// With the agent's own watch on the new kubelet, these give a worker the turn that docs/performance.md has measured
// on real nodes. The ratio depends on them: the quicker a node, the more the manager's share weighs.
const (
	podTakes     = 2 * time.Second
	kubeadmTakes = 1500 * time.Millisecond
)

const podNamespace = metav1.NamespaceSystem

var podLabels = client.MatchingLabels{"app": "pace"}

// slowDown makes each worker take as long as a real one, and gives it a pod to drain.
func slowDown(ctx context.Context, cluster *lab.Cluster, workers int) error {
	for i := 1; i <= workers; i++ {
		node := fmt.Sprint("w", i)
		cluster.Host(node).TakeRealTime(kubeadmTakes)
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: podNamespace, Name: "app-" + node, Labels: podLabels, Finalizers: []string{"example.com/stopping"}},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}
		if err := cluster.Workload.Create(ctx, pod); err != nil {
			return errors.Wrapf(err, "creating a pod on %s", node)
		}
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		if err := cluster.Workload.Status().Update(ctx, pod); err != nil {
			return errors.Wrapf(err, "starting the pod on %s", node)
		}
	}
	return stopPodsSlowly(ctx, cluster)
}

// stopPodsSlowly lets each evicted pod go after podTakes, until ctx ends.
func stopPodsSlowly(ctx context.Context, cluster *lab.Cluster) error {
	informers, err := cache.New(cluster.WorkloadConfig, cache.Options{Scheme: lab.Scheme})
	if err != nil {
		return errors.WithStack(err)
	}
	return onUpdate(ctx, informers, &corev1.Pod{}, func(before, after *corev1.Pod) {
		if before.DeletionTimestamp.IsZero() && !after.DeletionTimestamp.IsZero() {
			time.AfterFunc(podTakes, func() {
				// A failure shows as a drain that times out.
				_ = cluster.Workload.Patch(ctx, after.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))
			})
		}
	})
}

// onUpdate starts the informers, and calls handle for each change of an object of that kind until ctx ends.
func onUpdate[T client.Object](ctx context.Context, informers cache.Cache, kind T, handle func(before, after T)) error {
	go informers.Start(ctx) //nolint:errcheck // It fails only when started twice.
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return errors.Wrapf(err, "watching %T", kind)
	}
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) { handle(before.(T), after.(T)) }})
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		err = ctx.Err()
	}
	return errors.Wrapf(err, "watching %T", kind)
}

func checkDrained(ctx context.Context, cluster *lab.Cluster) error {
	var pods corev1.PodList
	if err := cluster.Workload.List(ctx, &pods, client.InNamespace(podNamespace), podLabels); err != nil {
		return errors.Wrap(err, "listing pods")
	}
	if len(pods.Items) > 0 {
		return errors.Errorf("%d workers were not drained, such as %s", len(pods.Items), pods.Items[0].Spec.NodeName)
	}
	return nil
}
