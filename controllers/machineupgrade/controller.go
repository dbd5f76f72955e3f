// Package machineupgrade takes one Machine through its upgrade.
package machineupgrade

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// Reconciler takes a MachineUpgrade as far as its goal allows. It never waits for a node: jobs are followed
// in the background, and wake it when they have news.
type Reconciler struct {
	// Client must read from the API server and not from a cache.
	Client      client.Client
	Workloads   *workload.Connector
	Policies    *policy.Resolver
	WatchFilter string

	cached  client.Reader
	runner  *jobrunner.Runner
	watcher *workload.Watcher
	events  events.EventRecorder
}

// scope is what one reconcile works on. cluster and machine are nil once they are gone.
type scope struct {
	upgrade *inplacev1.MachineUpgrade
	cluster *clusterv1.Cluster
	machine *clusterv1.Machine
}

// Reconcile does the next thing for one MachineUpgrade, and reports where it stands.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	s, err := r.observe(ctx, req.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}
	if s == nil || (s.cluster != nil && !capi.Watched(s.cluster, r.WatchFilter)) {
		r.runner.Forget(req.NamespacedName)
		r.watcher.Forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues(
		"Cluster", klog.KRef(req.Namespace, s.upgrade.Spec.ClusterName), "Machine", klog.KRef(req.Namespace, s.upgrade.Spec.MachineName)))

	if savedstatus.RestoreMachine(s.upgrade) {
		return outcome.Outcome{LookAgain: outcome.AtOnce}.Result(errors.Wrap(client.IgnoreNotFound(r.Client.Status().Update(ctx, s.upgrade)), "restoring the status"))
	}

	before := s.upgrade.Status.DeepCopy()
	result, err := r.advance(ctx, s)
	r.watcher.Watch(req.NamespacedName, s.cluster, s.awaited(before.Phase, result)...)
	if finding, isProblem := policy.AsFinding(err); isProblem {
		result, err = outcome.Blocked(finding), nil
		s.upgrade.Status.Findings = nil // They would be shown in the place of this.
		if s.upgrade.Spec.DryRun {
			result = s.endDryRun(result)
		}
	}
	switch {
	case apierrors.IsConflict(err), err != nil && machineupgrades.Ended(s.upgrade):
		return result.Result(err)
	case err != nil && s.upgrade.Spec.DryRun && s.dryRunIsOverdue():
		result, err = s.endDryRun(outcome.Stalled("NotChecked", s.about(fmt.Sprintf("could not be checked: %v. Correct that, and repeat the dry run.", err)))), nil
	case err != nil:
		result = outcome.Retrying(errors.Wrap(err, "Machine/"+s.upgrade.Spec.MachineName))
	}
	if err := cmp.Or(r.report(ctx, s, before, result), err); err != nil {
		return result.Result(err)
	}
	return result.Result(r.settle(ctx, s.upgrade))
}

// observe returns nil if the MachineUpgrade is gone, or has been moved.
func (r *Reconciler) observe(ctx context.Context, key client.ObjectKey) (*scope, error) {
	s := &scope{upgrade: &inplacev1.MachineUpgrade{}, cluster: &clusterv1.Cluster{}, machine: &clusterv1.Machine{}}
	if err := r.Client.Get(ctx, key, s.upgrade); err != nil || capi.DeletedForMove(s.upgrade) {
		return nil, client.IgnoreNotFound(err)
	}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: s.upgrade.Spec.ClusterName}, s.cluster); apierrors.IsNotFound(err) {
		s.cluster = nil
	} else if err != nil {
		return nil, errors.Wrap(err, "reading the Cluster")
	}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: s.upgrade.Spec.MachineName}, s.machine); apierrors.IsNotFound(err) {
		s.machine = nil
	} else if err != nil {
		return nil, errors.Wrap(err, "reading the Machine")
	}
	return s, nil
}

// report writes the status. The write fails if the MachineUpgrade has changed since it was read, so a phase
// is never entered against a goal that no longer holds.
func (r *Reconciler) report(ctx context.Context, s *scope, before *inplacev1.MachineUpgradeStatus, result outcome.Outcome) error {
	upgrade := s.upgrade
	// An event is a write too, so of the phases that go well only the last gets one.
	routine := result.Reason == string(upgrade.Status.Phase) && !machineupgrades.Ended(upgrade) && !result.Stalled && !outcome.Of(upgrade).Stalled
	news := result.SetConditions(upgrade)
	if upgrade.Status.Phase != before.Phase {
		upgrade.Status.PhaseSince = metav1.Now()
		timePhase(upgrade, upgrade.Status.PhaseSince.Time)
	}
	// Timings are not worth a write of their own. They go with the next step or phase.
	before.Timings = upgrade.Status.Timings
	if equality.Semantic.DeepEqual(before, &upgrade.Status) {
		return nil
	}
	if err := r.Client.Status().Update(ctx, upgrade); err != nil {
		return errors.Wrap(client.IgnoreNotFound(err), "writing the status")
	}
	if news {
		message := outcome.Of(upgrade).Message
		logging.Message(ctx, message, "phase", upgrade.Status.Phase, "reason", result.Reason)
		if s.machine != nil && !routine {
			r.events.Eventf(s.machine, upgrade, result.EventType(), result.Reason, "UpgradeInPlace", "%s", message)
		}
	}
	return nil
}
