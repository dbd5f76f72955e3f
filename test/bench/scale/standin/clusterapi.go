//go:build bench

package standin

import (
	"context"
	"runtime"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// addressAnnotation tells the stand-in what an infrastructure provider would.
const addressAnnotation = "standin.invalid/address"

// otherConditions are those that a real Machine has besides. Nothing reads them, but the manager has to decode them.
var otherConditions = []string{
	clusterv1.MachineAvailableCondition, clusterv1.MachineReadyCondition, clusterv1.MachineBootstrapConfigReadyCondition,
	clusterv1.MachineInfrastructureReadyCondition, clusterv1.MachineNodeHealthyCondition, clusterv1.MachineNodeReadyCondition,
}

// NewClusterAPI returns controllers for one namespace that acknowledge each pause, and call each pool and Machine up
// to date at every generation. They never create or delete a Machine.
func NewClusterAPI(management *rest.Config, namespace string) (ctrl.Manager, error) {
	mgr, err := ctrl.NewManager(management, ctrl.Options{
		Scheme: lab.Scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultTransform: cache.TransformStripManagedFields()},
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: 10},
	})
	if err != nil {
		return nil, errors.WithStack(err)
	}
	for object, list := range map[acknowledged]client.ObjectList{
		&clusterv1.Machine{}: &clusterv1.MachineList{}, &clusterv1.MachineSet{}: &clusterv1.MachineSetList{},
		&clusterv1.MachineDeployment{}: &clusterv1.MachineDeploymentList{}, &controlplanev1.KubeadmControlPlane{}: &controlplanev1.KubeadmControlPlaneList{},
	} {
		newSpec := builder.WithPredicates(predicate.GenerationChangedPredicate{})
		if err := ctrl.NewControllerManagedBy(mgr).For(object).Watches(&clusterv1.Cluster{}, toMembers(mgr.GetClient(), list), newSpec).
			Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				return ctrl.Result{}, acknowledge(ctx, mgr.GetClient(), req.NamespacedName, object.DeepCopyObject().(acknowledged))
			})); err != nil {
			return nil, errors.WithStack(err)
		}
	}
	return mgr, nil
}

type acknowledged interface {
	client.Object
	conditions.Setter
}

func toMembers(c client.Reader, empty client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) (requests []ctrl.Request) {
		list := empty.DeepCopyObject().(client.ObjectList)
		_ = c.List(ctx, list, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.GetName()}, client.UnsafeDisableDeepCopy) // It fails only at the end.
		_ = meta.EachListItem(list, func(member kruntime.Object) error {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(member.(client.Object))})
			return nil
		})
		return requests
	})
}

func acknowledge(ctx context.Context, c client.Client, key client.ObjectKey, object acknowledged) error {
	cluster := &clusterv1.Cluster{}
	if err := c.Get(ctx, key, object); err != nil {
		return errors.WithStack(err)
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: object.GetLabels()[clusterv1.ClusterNameLabel]}, cluster); err != nil {
		return errors.WithStack(err)
	}
	before, paused := object.DeepCopyObject(), ptr.Deref(cluster.Spec.Paused, false)
	if show(object, clusterv1.PausedCondition, paused); !paused {
		showUpToDate(object)
	}
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	return errors.WithStack(c.Status().Update(ctx, object))
}

func showUpToDate(object acknowledged) {
	switch object := object.(type) {
	case *clusterv1.Machine:
		status := &object.Status
		status.Initialization.InfrastructureProvisioned, status.NodeRef.Name = new(true), object.Name
		status.Addresses = clusterv1.MachineAddresses{{Type: clusterv1.MachineInternalIP, Address: object.Annotations[addressAnnotation]}}
		status.NodeInfo = &corev1.NodeSystemInfo{KubeletVersion: object.Spec.Version, OperatingSystem: "linux", Architecture: runtime.GOARCH}
		for _, condition := range otherConditions {
			show(object, condition, true)
		}
		show(object, clusterv1.MachineUpToDateCondition, true)
		return
	case *controlplanev1.KubeadmControlPlane:
		object.Status.Version = object.Spec.Version //nolint:staticcheck // The manager reads it.
	}
	show(object, clusterv1.MachinesUpToDateCondition, true)
	show(object, clusterv1.RollingOutCondition, false)
}

func show(object acknowledged, condition string, holds bool) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	conditions.Set(object, metav1.Condition{Type: condition, Status: status, Reason: "Seen"})
}
