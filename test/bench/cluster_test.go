//go:build bench

package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/noderefutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const clusterName = "bench"

// createCluster makes one whose nodes have neither the agent nor any binary or image of the new version.
func (t *trial) createCluster(ctx context.Context) (err error) {
	spec := lab.ClusterSpec{
		Namespace: t.namespace, Name: clusterName, Version: lab.OldVersion,
		ControlPlanes: t.Shape.ControlPlanes, Workers: t.Shape.Workers,
		Edit: func(o *lab.Objects) { o.Policy.Spec.ControlPlane.Method = methods[t.Contender] },
	}
	if t.Contender == report.OneRestartByPod {
		spec.Transport = lab.Pod
	}
	t.cluster, err = theLab.CreateCluster(ctx, spec)
	return err
}

// discardCluster does not wait. The cluster goes while the next one is created, which is mostly waiting too.
func (t *trial) discardCluster(ctx context.Context) error {
	if err := theLab.Client.Delete(ctx, t.clusterObject()); err != nil {
		return errors.Wrapf(client.IgnoreNotFound(err), "deleting the Cluster in %s", t.namespace)
	}
	// A paused Cluster is never deleted.
	return client.IgnoreNotFound(t.setPaused(ctx, false))
}

func (t *trial) setPaused(ctx context.Context, paused bool) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"paused":%t}}`, paused))
	return errors.Wrapf(theLab.Client.Patch(ctx, t.clusterObject(), patch), "setting spec.paused of the Cluster in %s", t.namespace)
}

func (t *trial) clusterObject() *clusterv1.Cluster {
	return &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: clusterName}}
}

func (t *trial) checkAlone(ctx context.Context) error {
	clusters := &clusterv1.ClusterList{}
	if err := theLab.Client.List(ctx, clusters); err != nil {
		return errors.Wrap(err, "listing Clusters")
	}
	for _, cluster := range clusters.Items {
		if cluster.Namespace != t.namespace {
			return errors.Errorf("the Cluster in %s still exists", cluster.Namespace)
		}
	}
	return nil
}

func (t *trial) checkPodsReady(ctx context.Context) error {
	pods := &corev1.PodList{}
	if err := t.cluster.Workload.List(ctx, pods); err != nil {
		return errors.Wrap(err, "listing Pods")
	}
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodSucceeded && (pod.DeletionTimestamp != nil || !podReady(&pod)) {
			return errors.Errorf("Pod %s/%s is not ready", pod.Namespace, pod.Name)
		}
	}
	return nil
}

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// checkUpgradedAndAtRest holds every contender to the same result. It asks the cheap questions first.
func (t *trial) checkUpgradedAndAtRest(ctx context.Context) error {
	for _, check := range []func(context.Context) error{t.checkNodesReady, t.checkKubeProxy, t.checkPodsReady} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	for _, node := range t.Shape.Nodes() {
		if err := t.cluster.CheckRunning(ctx, node, lab.NewVersion); err != nil {
			return err
		}
		if err := t.cluster.CheckInstalled(ctx, node, lab.NewVersion); err != nil {
			return err
		}
	}
	return nil
}

// checkNodesReady returns nil if every Node is Ready at the new version.
func (t *trial) checkNodesReady(ctx context.Context) error {
	nodes := &corev1.NodeList{}
	if err := t.cluster.Workload.List(ctx, nodes); err != nil {
		return errors.Wrap(err, "listing Nodes")
	}
	for _, node := range nodes.Items {
		if node.Status.NodeInfo.KubeletVersion != lab.NewVersion || !noderefutil.IsNodeReady(&node) {
			return errors.Errorf("Node %s is not Ready at %s", node.Name, lab.NewVersion)
		}
	}
	return nil
}

func (t *trial) checkKubeProxy(ctx context.Context) error {
	set := &appsv1.DaemonSet{}
	if err := t.cluster.Workload.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}, set); err != nil {
		return errors.Wrap(err, "reading DaemonSet kube-proxy")
	}
	if !strings.HasSuffix(set.Spec.Template.Spec.Containers[0].Image, ":"+lab.NewVersion) ||
		set.Status.ObservedGeneration != set.Generation || set.Status.UpdatedNumberScheduled != set.Status.DesiredNumberScheduled {
		return errors.Errorf("DaemonSet kube-proxy has not rolled out %s", lab.NewVersion)
	}
	return nil
}
