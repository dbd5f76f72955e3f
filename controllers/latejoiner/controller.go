// Package latejoiner reports the Machines that join with an older kubelet after an upgrade, as they do from an old
// machine image. It changes no node: that takes another request.
package latejoiner

import (
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const check = "LateJoiner"

// Reconciler keeps a finding for the late joiners of each ClusterUpgrade that has succeeded.
type Reconciler struct {
	// Client must read from the API server and not from a cache.
	Client      client.Client
	WatchFilter string

	cached client.Reader
	events events.EventRecorder
}

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	r.cached, r.events = mgr.GetClient(), mgr.GetEventRecorder("inplace.cluster.x-k8s.io/latejoiner")
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).Named("latejoiner").WithOptions(options).
		WatchesMetadata(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(r.precededBy)).
		Complete(r), "setting up the late joiner controller")
}

// precededBy returns the ClusterUpgrades after whose start the Machine was created.
func (r *Reconciler) precededBy(ctx context.Context, machine client.Object) []ctrl.Request {
	var upgrades inplacev1.ClusterUpgradeList
	if err := r.cached.List(ctx, &upgrades, client.InNamespace(machine.GetNamespace()), client.UnsafeDisableDeepCopy,
		client.MatchingLabels{clusterv1.ClusterNameLabel: machine.GetLabels()[clusterv1.ClusterNameLabel]}); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Failed to list ClusterUpgrades")
	}
	var requests []ctrl.Request
	for i := range upgrades.Items {
		if upgrade := &upgrades.Items[i]; precedes(upgrade, machine) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(upgrade)})
		}
	}
	return requests
}

func precedes(upgrade *inplacev1.ClusterUpgrade, machine client.Object) bool {
	started := upgrade.Status.StartedAt
	return outcome.Of(upgrade).Succeeded && !started.IsZero() && !started.After(machine.GetCreationTimestamp().Time)
}

// Reconcile brings one ClusterUpgrade's finding up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	upgrade, cluster := &inplacev1.ClusterUpgrade{}, &clusterv1.Cluster{}
	if err := r.cached.Get(ctx, req.NamespacedName, upgrade); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.cached.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: upgrade.Spec.ClusterName}, cluster); err != nil || !capi.Watched(cluster, r.WatchFilter) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var machines clusterv1.MachineList
	if err := r.Client.List(ctx, &machines, client.InNamespace(req.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}); err != nil {
		return ctrl.Result{}, errors.Wrap(err, "listing Machines")
	}

	before := upgrade.Status.Findings
	late := lateJoiners(upgrade, machines.Items)
	all := slices.Concat(late, slices.DeleteFunc(slices.Clone(before), func(f inplacev1.Finding) bool { return f.Check == check }))
	if upgrade.Status.Findings = all[:min(len(all), summary.MaxFindings)]; slices.Equal(before, upgrade.Status.Findings) {
		return ctrl.Result{}, nil
	}
	if err := r.Client.Status().Update(ctx, upgrade); err != nil {
		return outcome.Outcome{}.Result(client.IgnoreNotFound(err))
	}
	for _, finding := range late {
		if !slices.Contains(before, finding) {
			r.events.Eventf(cluster, upgrade, corev1.EventTypeWarning, check, "UpgradeInPlace", "%s: %s", finding.Object, finding.Message)
		}
	}
	return ctrl.Result{}, nil
}

// lateJoiners returns one finding for all of them, so that a large pool does not push out the upgrade's own.
func lateJoiners(upgrade *inplacev1.ClusterUpgrade, machines []clusterv1.Machine) []inplacev1.Finding {
	target, _ := version.Parse(upgrade.Status.Version)
	kubelet := func(machine clusterv1.Machine) string {
		return ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion
	}
	late := slices.DeleteFunc(machines, func(machine clusterv1.Machine) bool {
		runs, err := version.Parse(kubelet(machine))
		return err != nil || runs.Compare(target) >= 0 || machine.Spec.Version != upgrade.Status.Version || !precedes(upgrade, &machine)
	})
	if len(late) == 0 {
		return nil
	}
	message := fmt.Sprintf("has joined with the kubelet %s, though it declares %s.", kubelet(late[0]), target)
	if len(late) > 1 {
		message += fmt.Sprintf(" With it, %d Machines lag.", len(late))
	}
	return []inplacev1.Finding{{
		Severity: string(plan.Warning), Check: check, Object: capi.ID(&late[0]),
		Message: message + fmt.Sprintf(" Request %s again to upgrade what lags, and give the pool a newer machine image.", target),
	}}
}
