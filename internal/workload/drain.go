package workload

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/noderefutil"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine/drain"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fence"
)

// Drain cordons the Machine's Node and evicts the pods that another node can take, by Cluster API's rules.
// It returns what it still waits for, or "" once the node is drained; call it again until then.
//
// A pod with nowhere to go stays: evicting it would turn a possible restart into a certain outage.
//
// It fails with a conflict if basis, the object that asks for the drain, has changed.
func (w *Cluster) Drain(ctx context.Context, machine *clusterv1.Machine, nodeName string, since metav1.Time, basis client.Object) (string, error) {
	if _, excluded := machine.Annotations[clusterv1.ExcludeNodeDrainingAnnotation]; excluded {
		return "", nil
	}
	var nodes corev1.NodeList
	if err := w.client.List(ctx, &nodes); err != nil {
		return "", errors.Wrap(err, "listing Nodes")
	}
	others := slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool {
		return node.Name == nodeName || node.Spec.Unschedulable || !noderefutil.IsNodeReady(&node)
	})
	if len(others) == 0 {
		return "", nil
	}
	if err := w.cordon(ctx, nodeName, basis); err != nil {
		return "", err
	}

	helper := &drain.Helper{Client: w.management, RemoteClient: movablePods{w.client, others}, GracePeriodSeconds: -1}
	pods, err := helper.GetPodsForEviction(ctx, w.cluster, machine, nodeName)
	if err != nil || len(pods.Pods()) == 0 {
		return "", err
	}
	return helper.EvictPods(ctx, pods).ConditionMessage(since), nil
}

// cordon writes the cordon and the note that it is ours at once, which Cluster API's CordonNode cannot.
func (w *Cluster) cordon(ctx context.Context, name string, basis client.Object) error {
	node, err := w.node(ctx, name)
	if err != nil {
		return err
	}
	// Another manager may have finished the node, and would never lift this cordon.
	if err := fence.Check(ctx, w.management, basis); err != nil || node.Spec.Unschedulable {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Cordoning Node", "Node", klog.KObj(node))
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	node.Spec.Unschedulable = true
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, inplacev1.CordonAnnotation, "true")
	return errors.Wrapf(w.client.Patch(ctx, node, patch), "cordoning Node %s", name)
}

// Uncordon lifts our cordon. Someone else's stays.
func (w *Cluster) Uncordon(ctx context.Context, name string) error {
	node, err := w.node(ctx, name)
	if err != nil || !metav1.HasAnnotation(node.ObjectMeta, inplacev1.CordonAnnotation) {
		return client.IgnoreNotFound(err)
	}
	ctrl.LoggerFrom(ctx).Info("Uncordoning Node", "Node", klog.KObj(node))
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	node.Spec.Unschedulable = false
	delete(node.Annotations, inplacev1.CordonAnnotation)
	return errors.Wrapf(w.client.Patch(ctx, node, patch), "uncordoning Node %s", name)
}

// movablePods hides from Cluster API's drain the pods that fit none of the other nodes.
type movablePods struct {
	client.Client
	others []corev1.Node
}

func (c movablePods) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pods, ok := list.(*corev1.PodList); ok {
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
			return !slices.ContainsFunc(c.others, func(node corev1.Node) bool { return fits(klog.FromContext(ctx), &pod, &node) })
		})
	}
	return err
}

// fits goes by taints, node selector and node affinity. Free resources and volumes are left to the scheduler.
func fits(log klog.Logger, pod *corev1.Pod, node *corev1.Node) bool {
	const comparisonOperators = true
	_, repelled := scheduling.FindMatchingUntoleratedTaint(log, node.Spec.Taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	}, comparisonOperators)
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches && !repelled
}
