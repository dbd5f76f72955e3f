package workload

import (
	"context"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fence"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
)

// scaleDownDisabled, if "true", keeps the cluster autoscaler from removing a Node that is empty or not Ready.
const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// DisableScaleDown does for a node that is not drained what Drain does along with its cordon.
func (w *Cluster) DisableScaleDown(ctx context.Context, upgrade *inplacev1.MachineUpgrade) error {
	return w.mark(ctx, upgrade, false)
}

// mark writes the marks and the notes that they are ours at once, which Cluster API's CordonNode cannot.
func (w *Cluster) mark(ctx context.Context, upgrade *inplacev1.MachineUpgrade, cordon bool) error {
	node, err := w.node(ctx, upgrade.Spec.NodeName)
	if err != nil {
		return err
	}
	// Another manager may have finished the node, and would never lift these marks.
	if err := fence.Check(ctx, w.management, upgrade); err != nil {
		return err
	}
	before := node.DeepCopy()
	if was := node.Annotations[scaleDownDisabled]; was != "true" {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, scaleDownDisabled, "true")
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, inplacev1.ScaleDownAnnotation, was)
	}
	if cordon && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, inplacev1.CordonAnnotation, "true")
	}
	return errors.Wrapf(w.writeMarks(ctx, "Marking", before, node), "marking Node %s", node.Name)
}

// Uncordon lifts our cordon, and lets the autoscaler have the Node again. Someone else's marks stay.
func (w *Cluster) Uncordon(ctx context.Context, name string) error {
	node, err := w.node(ctx, name)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	before := node.DeepCopy()
	if metav1.HasAnnotation(node.ObjectMeta, inplacev1.CordonAnnotation) {
		node.Spec.Unschedulable = false
	}
	if was, ours := node.Annotations[inplacev1.ScaleDownAnnotation]; was != "" {
		node.Annotations[scaleDownDisabled] = was
	} else if ours {
		delete(node.Annotations, scaleDownDisabled)
	}
	delete(node.Annotations, inplacev1.CordonAnnotation)
	delete(node.Annotations, inplacev1.ScaleDownAnnotation)
	return errors.Wrapf(w.writeMarks(ctx, "Removing our marks from", before, node), "removing our marks from Node %s", name)
}

func (w *Cluster) writeMarks(ctx context.Context, doing string, before, node *corev1.Node) error {
	if equality.Semantic.DeepEqual(before, node) {
		return nil
	}
	logging.Action(ctx, doing, node, "cordoned", node.Spec.Unschedulable)
	return w.client.Patch(ctx, node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
