package autoupdate

import (
	"context"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/updates"
)

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	r.cached, r.events = mgr.GetClient(), mgr.GetEventRecorder("inplace.cluster.x-k8s.io/autoupdate")

	newSpec, served := builder.WithPredicates(predicate.GenerationChangedPredicate{}), handler.EnqueueRequestsFromMapFunc(r.Policies.Cached(r.cached).Served)
	b := ctrl.NewControllerManagedBy(mgr).Named("autoupdate").WithOptions(options).For(&clusterv1.Cluster{}).
		Watches(&inplacev1.UpgradePolicy{}, served, newSpec).
		Watches(&inplacev1.ReleaseCatalog{}, served, newSpec).
		Watches(&inplacev1.ClusterUpgrade{}, toCluster(func(u client.Object) string { return u.(*inplacev1.ClusterUpgrade).Spec.ClusterName })).
		Watches(&inplacev1.ClusterUpgrade{}, handler.EnqueueRequestsFromMapFunc(r.known.all), builder.WithPredicates(mattersToFleet))
	for _, kind := range versioned {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		b = b.WatchesMetadata(object, toCluster(func(o client.Object) string { return o.GetLabels()[clusterv1.ClusterNameLabel] }), newSpec)
	}
	return errors.Wrap(b.Complete(r), "setting up the automatic update controller")
}

// mattersToFleet passes what makes room for another update, or stops or frees a rule.
var mattersToFleet = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*inplacev1.ClusterUpgrade), e.ObjectNew.(*inplacev1.ClusterUpgrade)
		return after.Spec.Rule != nil && (updates.Ended(before) != updates.Ended(after) || updates.Stuck(before) != updates.Stuck(after))
	},
	DeleteFunc: func(e event.DeleteEvent) bool {
		upgrade := e.Object.(*inplacev1.ClusterUpgrade)
		return upgrade.Spec.Rule != nil && !updates.Ended(upgrade)
	},
}

func toCluster(name func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		if name(object) == "" {
			return nil
		}
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name(object)}}}
	})
}
