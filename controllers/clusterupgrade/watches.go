package clusterupgrade

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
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
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fairness"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/index"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	if r.Clock == nil {
		r.Clock = clock.RealClock{}
	}
	r.cached, r.watcher = mgr.GetClient(), r.Workloads.NewWatcher()
	r.drainForecasts, r.rests = cache.NewExpiring(), cache.NewExpiring()
	r.events = mgr.GetEventRecorder("inplace.cluster.x-k8s.io/clusterupgrade")

	newSpec := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	// As after a kubectl replace. A move would then make it run again.
	unsaved := predicate.NewPredicateFuncs(func(object client.Object) bool {
		return finished(object.(*inplacev1.ClusterUpgrade)) && !savedstatus.On(object)
	})
	byLabel := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		return r.unfinished(ctx, object.GetNamespace(), index.OfCluster.Named(object.GetLabels()[clusterv1.ClusterNameLabel]))
	})
	byNamespace := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		return r.unfinished(ctx, r.Policies.Reach(object))
	})

	fair, options := fairness.Share(r, options)
	c, err := ctrl.NewControllerManagedBy(mgr).WithOptions(options).
		For(&inplacev1.ClusterUpgrade{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, unsaved))).
		Watches(&inplacev1.MachineUpgrade{}, byLabel, builder.WithPredicates(predicate.Funcs{UpdateFunc: r.isNews})).
		Watches(&inplacev1.HookRun{}, byLabel).
		Watches(&inplacev1.UpgradePolicy{}, byNamespace, newSpec).
		Watches(&inplacev1.ReleaseCatalog{}, byNamespace, newSpec).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.ofCluster)).
		WatchesMetadata(&controlplanev1.KubeadmControlPlane{}, byLabel).
		WatchesMetadata(&clusterv1.MachineDeployment{}, byLabel).
		WatchesMetadata(&clusterv1.MachineSet{}, byLabel).
		WatchesMetadata(&clusterv1.Machine{}, byLabel).
		WatchesRawSource(r.watcher).
		Build(fair)
	r.infrastructure = capi.NewInfrastructureWatch(mgr, r.Client, c, r.ofCluster)
	return errors.Wrap(err, "setting up the ClusterUpgrade controller")
}

// watchWorkload watches the health of a Cluster for as long as it is ours.
func (r *Reconciler) watchWorkload(s *scope) {
	if key := client.ObjectKeyFromObject(s.upgrade); s.claimed && !finished(s.upgrade) {
		r.watcher.Watch(key, s.cluster, workload.Nodes, workload.ControlPlanePods)
	} else {
		r.watcher.Forget(key)
	}
}

// isNews leaves out the steps of staging, those of a turn that the status does not show, and the saving of a status.
// No node waits for them, and each reconcile reads two clusters.
func (r *Reconciler) isNews(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*inplacev1.MachineUpgrade), e.ObjectNew.(*inplacev1.MachineUpgrade)
	if atRest(before) && atRest(after) && savedstatus.On(after) && !savedstatus.On(before) {
		return false
	}
	if onlyStepped(before, after) && r.showsAnother(after) {
		return false
	}
	preparing := func(m *inplacev1.MachineUpgrade) bool {
		return slices.Contains(stagingPhases, m.Status.Phase) && !outcome.Of(m).Stalled
	}
	return !preparing(before) || !preparing(after) || before.Generation != after.Generation
}

// onlyStepped reports whether no more has happened than that an agent has got on with its job.
func onlyStepped(before, after *inplacev1.MachineUpgrade) bool {
	essence := func(m *inplacev1.MachineUpgrade) []any {
		status, shown := m.Status, outcome.Of(m)
		status.Step, status.Log, status.Timings, status.Conditions = "", nil, nil, nil
		return []any{m.Generation, m.Finalizers, status, shown.Reason}
	}
	return after.Status.Step != "" && !outcome.Of(before).Stalled && !outcome.Of(after).Stalled && equality.Semantic.DeepEqual(essence(before), essence(after))
}

// showsAnother reports whether a Machine of an earlier name is in flight too, whose step the status has instead.
func (r *Reconciler) showsAnother(m *inplacev1.MachineUpgrade) bool {
	var all inplacev1.MachineUpgradeList
	if !inFlight(m) || r.cached.List(context.Background(), &all, client.InNamespace(m.Namespace), index.InFlight.Named(m.Spec.ClusterName), client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	return slices.ContainsFunc(all.Items, func(other inplacev1.MachineUpgrade) bool { return other.Spec.MachineName < m.Spec.MachineName })
}

func (r *Reconciler) ofCluster(ctx context.Context, cluster client.Object) []ctrl.Request {
	return r.unfinished(ctx, cluster.GetNamespace(), index.OfCluster.Named(cluster.GetName()))
}

// unfinished also counts a finished ClusterUpgrade that has yet to lift its block on a move.
func (r *Reconciler) unfinished(ctx context.Context, namespace string, options ...client.ListOption) []ctrl.Request {
	var upgrades inplacev1.ClusterUpgradeList
	if err := r.cached.List(ctx, &upgrades, append(options, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Failed to list ClusterUpgrades")
	}
	var requests []ctrl.Request
	for i := range upgrades.Items {
		if upgrade := &upgrades.Items[i]; !finished(upgrade) || capi.BlocksMove(upgrade) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(upgrade)})
		}
	}
	return requests
}
