package upkeep

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	r.cached, r.cachedPolicies = mgr.GetClient(), r.Policies.Cached(mgr.GetClient())
	r.events = mgr.GetEventRecorder("inplace.cluster.x-k8s.io/upkeep")

	edited := builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))
	ended := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.(*inplacev1.ClusterUpgrade).Status.FinishedAt.IsZero() && !e.ObjectNew.(*inplacev1.ClusterUpgrade).Status.FinishedAt.IsZero()
	}})
	byLabel := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[clusterv1.ClusterNameLabel]}}}
	})
	served, newSpec := handler.EnqueueRequestsFromMapFunc(r.Policies.Cached(r.cached).Served), builder.WithPredicates(predicate.GenerationChangedPredicate{})

	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).Named("upkeep").WithOptions(options).
		For(&clusterv1.Cluster{}, edited).
		WatchesMetadata(&clusterv1.Machine{}, byLabel, edited).
		WatchesMetadata(&controlplanev1.KubeadmControlPlane{}, byLabel, edited).
		Watches(&inplacev1.ClusterUpgrade{}, byLabel, ended).
		Watches(&inplacev1.UpgradePolicy{}, served, newSpec).
		Watches(&inplacev1.ReleaseCatalog{}, served, newSpec).
		Complete(r), "setting up the upkeep controller")
}

// mayLackSoftware reports, from the caches, whether some pool has a set of software while some Machine has none.
func (r *Reconciler) mayLackSoftware(ctx context.Context, cluster *clusterv1.Cluster) (bool, error) {
	some := func(kind schema.GroupVersionKind, has bool) (bool, error) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind)
		err := r.cached.List(ctx, list, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name})
		return slices.ContainsFunc(list.Items, func(object metav1.PartialObjectMetadata) bool {
			return metav1.HasAnnotation(object.ObjectMeta, inplacev1.SoftwareAnnotation) == has
		}), errors.Wrapf(err, "reading the cached %s", kind.Kind)
	}
	for _, pools := range []schema.GroupVersionKind{
		controlplanev1.GroupVersion.WithKind("KubeadmControlPlaneList"),
		clusterv1.GroupVersion.WithKind("MachineDeploymentList"), clusterv1.GroupVersion.WithKind("MachineSetList"),
	} {
		if found, err := some(pools, true); err != nil {
			return false, err
		} else if found {
			return some(clusterv1.GroupVersion.WithKind("MachineList"), false)
		}
	}
	return false, nil
}
