// Package upgradepolicy tells a policy's author of a mistake when it is made, and not only once an upgrade stalls on it.
package upgradepolicy

import (
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

// Reconciler keeps the Valid condition of UpgradePolicies. Upgrades do not rely on it: they check for themselves.
type Reconciler struct {
	// Client may read from a cache.
	Client client.Client
}

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).For(&inplacev1.UpgradePolicy{}).WithOptions(options).Complete(r), "setting up the UpgradePolicy controller")
}

// Reconcile writes the condition if it has changed.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	object := &inplacev1.UpgradePolicy{}
	if err := r.Client.Get(ctx, req.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !meta.SetStatusCondition(&object.Status.Conditions, validity(object)) {
		return ctrl.Result{}, nil
	}
	err := r.Client.Status().Update(ctx, object)
	if apierrors.IsConflict(err) { // The change that the cache has yet to see brings another reconcile.
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, errors.Wrapf(client.IgnoreNotFound(err), "writing the status of UpgradePolicy %s", req)
}

func validity(object *inplacev1.UpgradePolicy) metav1.Condition {
	condition := metav1.Condition{Type: inplacev1.ValidCondition, Status: metav1.ConditionTrue, Reason: "Valid", ObservedGeneration: object.Generation}
	if err := policy.Check(object); err != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "InvalidPolicy", outcome.OneLine(err.Error())
	}
	return condition
}
