package machineupgrade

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
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/index"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	r.cached, r.runner, r.watcher = mgr.GetClient(), jobrunner.New(), r.Workloads.NewWatcher()
	r.events = mgr.GetEventRecorder("inplace.cluster.x-k8s.io/machineupgrade")

	newSpec := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	inReach := func(policy client.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(r.Policies.Reach(policy))}
	}
	ofMachine := func(machine client.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(machine.GetNamespace()), index.OfMachine.Named(machine.GetName())}
	}
	ofCluster := func(cluster client.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(cluster.GetNamespace()), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.GetName()}}
	}
	fair, options := fairness.Share(r, options)
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).WithOptions(options).
		For(&inplacev1.MachineUpgrade{}, newSpec).
		Watches(&inplacev1.UpgradePolicy{}, r.wakeIf(inReach, func(upgrade *inplacev1.MachineUpgrade, changed client.Object) bool {
			return !outcome.Of(upgrade).Succeeded && upgrade.Spec.Policy == client.ObjectKeyFromObject(changed).String()
		}), newSpec).
		WatchesMetadata(&clusterv1.Machine{}, r.wakeIf(ofMachine, func(upgrade *inplacev1.MachineUpgrade, _ client.Object) bool {
			return !outcome.Of(upgrade).Succeeded
		}), builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		// A rollback at the console shows in the Machine's status, and so does the end of a move or a pause.
		WatchesMetadata(&clusterv1.Machine{}, r.wakeIf(ofMachine, func(upgrade *inplacev1.MachineUpgrade, machine client.Object) bool {
			return upgrade.Status.Phase == "" || (outcome.Of(upgrade).Succeeded && r.unclaimed(machine))
		}), builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Watches(&clusterv1.Cluster{}, r.wakeIf(ofCluster, func(*inplacev1.MachineUpgrade, client.Object) bool { return true }),
			builder.WithPredicates(capi.ChangesManager)).
		WatchesRawSource(r.runner).
		WatchesRawSource(r.watcher).
		Complete(fair), "setting up the MachineUpgrade controller")
}

// unclaimed keeps a hand-back, which has every Machine written several times, from waking every finished
// MachineUpgrade. While a Cluster is claimed, a rollback is its ClusterUpgrade's to notice.
func (r *Reconciler) unclaimed(machine client.Object) bool {
	cluster, key := &clusterv1.Cluster{}, client.ObjectKey{Namespace: machine.GetNamespace(), Name: machine.GetLabels()[clusterv1.ClusterNameLabel]}
	return r.cached.Get(context.Background(), key, cluster, client.UnsafeDisableDeepCopy) != nil || capi.Claimant(cluster) == ""
}

func (r *Reconciler) wakeIf(among func(client.Object) []client.ListOption, concerned func(*inplacev1.MachineUpgrade, client.Object) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		var upgrades inplacev1.MachineUpgradeList
		if err := r.cached.List(ctx, &upgrades, append(among(changed), client.UnsafeDisableDeepCopy)...); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Failed to list MachineUpgrades")
		}
		var requests []ctrl.Request
		for i := range upgrades.Items {
			if upgrade := &upgrades.Items[i]; concerned(upgrade, changed) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(upgrade)})
			}
		}
		return requests
	})
}
