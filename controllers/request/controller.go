// Package request turns the version annotation into a ClusterUpgrade.
package request

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

// historyLimit is how many finished ClusterUpgrades a Cluster keeps from each origin: the annotation, the plugin,
// update rules and upkeep.
const historyLimit = 10

// Reconciler creates a ClusterUpgrade for each version annotation. The ClusterUpgrade itself notices when
// its annotation is withdrawn, and removes it on success.
type Reconciler struct {
	// Client must read from the API server and not from a cache.
	Client      client.Client
	WatchFilter string

	// VersionAnnotations count as ours, besides our own.
	VersionAnnotations []string

	infrastructure *capi.InfrastructureWatch
	events         events.EventRecorder
}

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	finished := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !e.ObjectNew.(*inplacev1.ClusterUpgrade).Status.FinishedAt.IsZero()
	}}
	c, err := ctrl.NewControllerManagedBy(mgr).Named("request").WithOptions(options).
		For(&clusterv1.Cluster{}, builder.WithPredicates(predicate.Or[client.Object](
			predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.GenerationChangedPredicate{}))).
		Watches(&inplacev1.ClusterUpgrade{}, handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &clusterv1.Cluster{}),
			builder.WithPredicates(finished)).
		Build(r)
	if err != nil {
		return errors.Wrap(err, "setting up the request controller")
	}
	r.infrastructure = capi.NewInfrastructureWatch(mgr, r.Client, c, func(_ context.Context, cluster client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(cluster)}}
	})
	r.events = mgr.GetEventRecorder("inplace.cluster.x-k8s.io/request")
	return nil
}

// Reconcile looks at one Cluster's annotations.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return r.look(ctx, req, client.MatchingLabels{clusterv1.ClusterNameLabel: req.Name})
}

// look goes by those ClusterUpgrades of the namespace that have the labels. Before it creates one it starts over with
// them all, since any may have the name, and one that has lost its label still answers its request.
func (r *Reconciler) look(ctx context.Context, req ctrl.Request, among client.MatchingLabels) (ctrl.Result, error) {
	// ClusterUpgrades are read first: one removes its annotation before it finishes, so an annotation that
	// is read after a finished one is a new request.
	var upgrades inplacev1.ClusterUpgradeList
	if err := r.Client.List(ctx, &upgrades, client.InNamespace(req.Namespace), among); err != nil {
		return ctrl.Result{}, errors.Wrap(err, "listing ClusterUpgrades")
	}
	for i := range upgrades.Items {
		savedstatus.RestoreCluster(&upgrades.Items[i]) // After a move, their own controller may not have come to that.
	}
	cluster := &clusterv1.Cluster{}
	if err := r.Client.Get(ctx, req.NamespacedName, cluster); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !capi.Watched(cluster, r.WatchFilter) || !cluster.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, nil
	}

	requests, err := capi.Requests(ctx, r.Client, cluster, r.VersionAnnotations)
	if apierrors.IsForbidden(err) {
		r.events.Eventf(cluster, nil, corev1.EventTypeWarning, "InfrastructureForbidden", "ReadRequest",
			"This Cluster cannot be upgraded in place until the manager may get, list, watch and patch %s.", cluster.Spec.InfrastructureRef.GroupKind())
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	for _, request := range requests {
		switch {
		case answered(request, cluster.Name, upgrades.Items):
		case len(among) > 0:
			return r.look(ctx, req, nil)
		default:
			return r.answer(ctx, cluster, request, upgrades.Items)
		}
	}
	// clusterctl move fails half-way if an object that it has listed is gone.
	if !capi.PausedByOthers(cluster) {
		for _, origin := range []string{inplacev1.FromAnnotationLabel, inplacev1.FromPluginLabel, inplacev1.FromRuleLabel, inplacev1.UpkeepLabel} {
			if err := r.prune(ctx, cluster.Name, origin, upgrades.Items); err != nil {
				return ctrl.Result{}, err
			}
		}
	}

	watching, err := r.infrastructure.Add(ctx, cluster)
	if err != nil || watching {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: outcome.Later}, nil // Until the kind is installed.
}

// answered reports whether the request already has its ClusterUpgrade.
func answered(request capi.Request, cluster string, upgrades []inplacev1.ClusterUpgrade) bool {
	return slices.ContainsFunc(upgrades, func(upgrade inplacev1.ClusterUpgrade) bool {
		if !fromAnnotation(&upgrade, cluster) || upgrade.Spec.Version != request.Version {
			return false
		}
		return upgrade.Status.FinishedAt.IsZero() || clusterupgrades.Spends(&upgrade, request)
	})
}

func fromAnnotation(upgrade *inplacev1.ClusterUpgrade, cluster string) bool {
	return upgrade.Spec.ClusterName == cluster && upgrade.Labels[inplacev1.FromAnnotationLabel] == "true"
}

// answer creates the request's ClusterUpgrade, unless that may be yet to arrive from another management cluster, or
// may have left for one.
func (r *Reconciler) answer(ctx context.Context, cluster *clusterv1.Cluster, request capi.Request, existing []inplacev1.ClusterUpgrade) (ctrl.Result, error) {
	switch inTransit, err := capi.InTransit(ctx, r.Client, cluster); {
	case err != nil:
		return ctrl.Result{}, err
	case inTransit:
		r.events.Eventf(cluster, nil, corev1.EventTypeNormal, "Moving", "ReadRequest",
			"The request on %s waits until spec.paused is unset: the Cluster has no control-plane Machine with a Node, as during clusterctl move.", capi.ID(request.On))
		return ctrl.Result{}, nil
	default:
		// The new ClusterUpgrade wakes us again, should there be a second request.
		return ctrl.Result{}, r.create(ctx, cluster, request, existing)
	}
}

func (r *Reconciler) create(ctx context.Context, cluster *clusterv1.Cluster, request capi.Request, existing []inplacev1.ClusterUpgrade) error {
	upgrade := &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace,
			Name:      clusterupgrades.FreeName(cluster.Name, request.Version, existing),
			Labels:    map[string]string{clusterv1.ClusterNameLabel: cluster.Name, inplacev1.FromAnnotationLabel: "true"},
		},
		Spec: inplacev1.ClusterUpgradeSpec{ClusterName: cluster.Name, Version: request.Version},
	}
	if err := controllerutil.SetOwnerReference(cluster, upgrade, r.Client.Scheme()); err != nil {
		return err
	}
	logging.Action(ctx, "Creating", upgrade, "reason", capi.ID(request.On)+" is annotated")
	return errors.Wrapf(r.Client.Create(ctx, upgrade), "creating ClusterUpgrade %s", upgrade.Name)
}

// prune deletes the oldest records with that label. Those that someone else wrote are theirs to delete.
func (r *Reconciler) prune(ctx context.Context, cluster, origin string, upgrades []inplacev1.ClusterUpgrade) error {
	history := slices.DeleteFunc(slices.Clone(upgrades), func(upgrade inplacev1.ClusterUpgrade) bool {
		return upgrade.Spec.ClusterName != cluster || upgrade.Labels[origin] == "" || upgrade.Status.FinishedAt.IsZero()
	})
	slices.SortFunc(history, func(a, b inplacev1.ClusterUpgrade) int { return b.Status.FinishedAt.Compare(a.Status.FinishedAt.Time) })
	for i := historyLimit; i < len(history); i++ {
		logging.Action(ctx, "Deleting", &history[i], "reason", "the history is full")
		if err := r.Client.Delete(ctx, &history[i]); client.IgnoreNotFound(err) != nil {
			return errors.Wrapf(err, "deleting the old ClusterUpgrade %s", history[i].Name)
		}
	}
	return nil
}
