// Package releasecatalog tells a catalog's author which of its rules have a mistake, and which have stopped spreading.
package releasecatalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/updates"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
)

// maxMessageBytes is somewhat less than a condition takes.
const maxMessageBytes = 32000

// Reconciler keeps the conditions of ReleaseCatalogs. Updates do not rely on them: they check for themselves.
type Reconciler struct {
	// Client may read from a cache.
	Client client.Client

	// Namespace is the only one whose upgrades the cache holds, if it is set.
	Namespace string
}

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).For(&inplacev1.ReleaseCatalog{}).WithOptions(options).
		Watches(&inplacev1.ClusterUpgrade{}, handler.EnqueueRequestsFromMapFunc(catalogOf)).
		Complete(r), "setting up the ReleaseCatalog controller")
}

func catalogOf(_ context.Context, object client.Object) []ctrl.Request {
	rule := object.(*inplacev1.ClusterUpgrade).Spec.Rule
	if rule == nil {
		return nil
	}
	namespace, name, _ := strings.Cut(rule.Catalog, "/")
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}

// Reconcile writes the conditions if they have changed.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	// A Get would fail for a catalog outside the cache's namespace, which an upgrade inside it may name.
	var (
		catalogs inplacev1.ReleaseCatalogList
		fleet    inplacev1.ClusterUpgradeList
	)
	if err := r.Client.List(ctx, &catalogs, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, errors.Wrap(err, "listing ReleaseCatalogs")
	}
	i := slices.IndexFunc(catalogs.Items, func(c inplacev1.ReleaseCatalog) bool { return client.ObjectKeyFromObject(&c) == req.NamespacedName })
	if i < 0 {
		return ctrl.Result{}, nil
	}
	if err := r.Client.List(ctx, &fleet, updates.FromRules, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, errors.Wrap(err, "listing ClusterUpgrades")
	}

	catalog, changed := catalogs.Items[i].DeepCopy(), false
	conditions := []metav1.Condition{validity(catalog)}
	// Managers of different namespaces see different upgrades, and would overwrite each other's word without end.
	if r.Namespace == "" || r.Namespace == catalog.Namespace {
		conditions = append(conditions, stalls(catalog, fleet.Items))
	}
	for _, condition := range conditions {
		if condition.ObservedGeneration = catalog.Generation; len(condition.Message) > maxMessageBytes {
			condition.Message = strings.ToValidUTF8(condition.Message[:maxMessageBytes], "") + " [...]"
		}
		changed = meta.SetStatusCondition(&catalog.Status.Conditions, condition) || changed
	}
	if !changed {
		return ctrl.Result{}, nil
	}
	err := r.Client.Status().Update(ctx, catalog)
	if apierrors.IsConflict(err) { // The change that the cache has yet to see brings another reconcile.
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, errors.Wrapf(client.IgnoreNotFound(err), "writing the status of ReleaseCatalog %s", req)
}

func validity(catalog *inplacev1.ReleaseCatalog) metav1.Condition {
	condition := metav1.Condition{Type: inplacev1.ValidCondition, Status: metav1.ConditionFalse}
	if err := policy.CheckCatalog(catalog); err != nil {
		condition.Reason, condition.Message = "InvalidCatalog", outcome.OneLine(err.Error())
	} else if mistakes := release.ReadUpdates(catalog).Mistakes(); len(mistakes) > 0 {
		condition.Reason, condition.Message = "InvalidRules", "These rules update no Cluster: "+strings.Join(mistakes, " ")
	} else {
		condition.Status, condition.Reason = metav1.ConditionTrue, "Valid"
	}
	return condition
}

func stalls(catalog *inplacev1.ReleaseCatalog, fleet []inplacev1.ClusterUpgrade) metav1.Condition {
	var stops []string
	for _, u := range updates.StalledOn(catalog, fleet) {
		stops = append(stops, fmt.Sprintf("The update to %s does not spread while ClusterUpgrade %s is stalled (%s).",
			u.Spec.Rule.To, client.ObjectKeyFromObject(u), outcome.Of(u).Reason))
	}
	if len(stops) == 0 {
		return metav1.Condition{Type: inplacev1.StalledCondition, Status: metav1.ConditionFalse, Reason: "NotStalled"}
	}
	slices.Sort(stops)
	return metav1.Condition{
		Type: inplacev1.StalledCondition, Status: metav1.ConditionTrue, Reason: "RuleStalled",
		Message: strings.Join(stops, " ") + " Remove the cause, or cancel. If the release is at fault, take its rule out first.",
	}
}
