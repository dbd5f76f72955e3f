package hookrun

import (
	"context"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fairness"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
)

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	r.runner, r.watcher = jobrunner.New(), r.Workloads.NewWatcher()
	r.events = mgr.GetEventRecorder("inplace.cluster.x-k8s.io/hookrun")
	fair, options := fairness.Share(r, options)
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).WithOptions(options).
		For(&inplacev1.HookRun{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&clusterv1.Cluster{}, toHookRuns(mgr.GetClient()), builder.WithPredicates(capi.ChangesManager)).
		WatchesRawSource(r.runner).
		WatchesRawSource(r.watcher).
		Complete(fair), "setting up the HookRun controller")
}

func toHookRuns(cached client.Reader) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) (requests []ctrl.Request) {
		var runs inplacev1.HookRunList
		if err := cached.List(ctx, &runs, client.InNamespace(cluster.GetNamespace()),
			client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.GetName()}, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Failed to list HookRuns")
		}
		for i := range runs.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&runs.Items[i])})
		}
		return requests
	})
}
