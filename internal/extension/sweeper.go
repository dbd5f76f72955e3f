package extension

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// historyLimit is how many finished MachineUpgrades a Machine keeps.
const historyLimit = 3

// sweeper does for a Cluster what no hook is called for: it stops the updates that are no longer asked for, ends a
// Machine's turn, and prunes the history.
type sweeper struct {
	client      client.Client
	watchFilter string

	// cleanWorkload removes what the pod transport has made in the Cluster.
	cleanWorkload func(context.Context, *clusterv1.Cluster) error
}

func (r *sweeper) setupWithManager(mgr ctrl.Manager, options controller.Options) error {
	// An update is seen with its old object too, so the removal of the annotation counts.
	clusterIf := func(concerned func(client.Object) bool) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
			name := object.GetLabels()[clusterv1.ClusterNameLabel]
			if name == "" || !concerned(object) {
				return nil
			}
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
		})
	}
	edited := predicate.Or[client.Object](predicate.AnnotationChangedPredicate{}, predicate.GenerationChangedPredicate{})
	claimed := predicate.NewPredicateFuncs(func(cluster client.Object) bool {
		_, claimed := claimingMachine(cluster.(*clusterv1.Cluster))
		return claimed
	})
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).Named("extension").WithOptions(options).
		For(&clusterv1.Cluster{}, builder.WithPredicates(claimed, predicate.Or[client.Object](edited, capi.ChangesManager))).
		Watches(&inplacev1.MachineUpgrade{}, clusterIf(func(m client.Object) bool { return machineupgrades.FromHook(m.(*inplacev1.MachineUpgrade)) })).
		WatchesMetadata(&clusterv1.Machine{}, clusterIf(func(machine client.Object) bool {
			_, marked := machine.GetAnnotations()[clusterv1.UpdateInProgressAnnotation]
			return marked
		}), builder.WithPredicates(edited)).
		Complete(r), "setting up the Runtime Extension's controller")
}

// Reconcile sweeps one Cluster.
func (r *sweeper) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &clusterv1.Cluster{}
	if err := r.client.Get(ctx, req.NamespacedName, cluster); err != nil || !capi.Watched(cluster, r.watchFilter) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// clusterctl move pauses the Cluster, and a Machine that is missing then may only be on its way.
	if ptr.Deref(cluster.Spec.Paused, false) {
		return ctrl.Result{}, nil
	}
	return outcome.Outcome{}.Result(r.sweep(ctx, cluster))
}

func (r *sweeper) sweep(ctx context.Context, cluster *clusterv1.Cluster) error {
	all, err := machineupgrades.List(ctx, r.client, cluster.Namespace, cluster.Name)
	if err != nil {
		return err
	}
	history, busy := map[string][]*inplacev1.MachineUpgrade{}, false
	for _, m := range all {
		switch {
		case !machineupgrades.FromHook(m):
		case machineupgrades.AtRest(m):
			history[m.Spec.MachineName] = append(history[m.Spec.MachineName], m)
		default:
			busy = true
			if err := r.stopIfWithdrawn(ctx, m); err != nil {
				return err
			}
		}
	}
	if name, claimed := claimingMachine(cluster); claimed && !busy {
		if err := r.endTurn(ctx, cluster, name); err != nil {
			return err
		}
	}
	for _, records := range history {
		if err := r.prune(ctx, records); err != nil {
			return err
		}
	}
	return nil
}

// stopIfWithdrawn leaves alone a node that has begun to change, which always finishes or rolls back.
func (r *sweeper) stopIfWithdrawn(ctx context.Context, m *inplacev1.MachineUpgrade) error {
	if machineupgrades.Committed(m) || machineupgrades.Verified(m) || machineupgrades.Ended(m) || m.Spec.Goal == inplacev1.GoalStop {
		return nil
	}
	if wanted, err := r.awaitedVersion(ctx, m.Namespace, m.Spec.MachineName); err != nil || wanted.String() == m.Spec.Version {
		return err
	}
	logging.Action(ctx, "Stopping", m, "reason", "Cluster API no longer asks for the update")
	spec := m.Spec
	spec.Goal = inplacev1.GoalStop
	return machineupgrades.Update(ctx, r.client, m, spec)
}

func (r *sweeper) endTurn(ctx context.Context, cluster *clusterv1.Cluster, machine string) error {
	if wanted, err := r.awaitedVersion(ctx, cluster.Namespace, machine); err != nil || !wanted.IsZero() {
		return err
	}
	// While the claim still keeps the next Machine's pod out. A cluster that cannot be reached must not keep the turn.
	if err := r.cleanWorkload(ctx, cluster); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Leaving the agent's namespace in the workload cluster")
	}
	return capi.Unclaim(ctx, r.client, cluster)
}

// awaitedVersion returns the version to which Cluster API wants the Machine updated, or zero.
func (r *sweeper) awaitedVersion(ctx context.Context, namespace, name string) (version.Version, error) {
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(machine), machine); err != nil || !updating(machine) {
		return version.Version{}, errors.Wrapf(client.IgnoreNotFound(err), "reading %s", capi.ID(machine))
	}
	awaited, _ := version.Parse(machine.Spec.Version)
	return awaited, nil
}

func (r *sweeper) prune(ctx context.Context, records []*inplacev1.MachineUpgrade) error {
	slices.SortFunc(records, func(a, b *inplacev1.MachineUpgrade) int { return b.Status.PhaseSince.Compare(a.Status.PhaseSince.Time) })
	for _, m := range records[min(historyLimit, len(records)):] {
		logging.Action(ctx, "Deleting", m)
		if err := r.client.Delete(ctx, m, client.Preconditions{UID: &m.UID}); client.IgnoreNotFound(err) != nil {
			return errors.Wrapf(err, "deleting the old %s", capi.ID(m))
		}
	}
	return nil
}
