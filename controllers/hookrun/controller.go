// Package hookrun runs one hook: a script on a node, or a Job in the workload cluster.
package hookrun

import (
	"cmp"
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// Reconciler takes a HookRun to Succeeded or Failed. What a failure means is its ClusterUpgrade's to decide.
type Reconciler struct {
	// Client must read from the API server and not from a cache.
	Client      client.Client
	Workloads   *workload.Connector
	Policies    *policy.Resolver
	WatchFilter string

	runner  *jobrunner.Runner
	watcher *workload.Watcher
	events  events.EventRecorder
}

// scope is what one reconcile works on. All but run are nil if they are gone.
type scope struct {
	run     *inplacev1.HookRun
	cluster *clusterv1.Cluster

	// machine is the one that machineName names.
	machine *clusterv1.Machine
}

// machineName is that of the Machine which the hook runs on or is for. A Job of a hop or an upgrade may have none.
func (s *scope) machineName() string { return cmp.Or(s.run.Spec.RunsOn, s.run.Spec.MachineName) }

// Reconcile does the next thing for one HookRun, and reports where it stands.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	s, err := r.observe(ctx, req.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}
	if s == nil || (s.cluster != nil && !capi.Watched(s.cluster, r.WatchFilter)) {
		r.forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", klog.KRef(req.Namespace, s.run.Spec.ClusterName)))

	if savedstatus.RestoreHook(s.run) {
		if err := r.Client.Status().Update(ctx, s.run); err != nil {
			return outcome.Outcome{}.Result(errors.Wrap(client.IgnoreNotFound(err), "restoring the status"))
		}
	}
	if !hookruns.Ended(s.run) && s.run.DeletionTimestamp.IsZero() {
		before := s.run.Status.DeepCopy()
		result, err := r.advance(ctx, s)
		switch finding, isProblem := policy.AsFinding(err); {
		case isProblem:
			result, err = outcome.Blocked(finding), nil
		case apierrors.IsConflict(err):
			return result.Result(err)
		case err != nil:
			result = outcome.Retrying(errors.Wrap(err, s.title()))
		}
		if err := cmp.Or(r.report(ctx, s, before, result), err); err != nil || !hookruns.Ended(s.run) {
			return result.Result(err)
		}
	}
	r.forget(req.NamespacedName)
	return outcome.Outcome{}.Result(r.letGo(ctx, s))
}

func (r *Reconciler) forget(key client.ObjectKey) {
	r.runner.Forget(key)
	r.watcher.Forget(key)
}

// observe returns nil if the HookRun is gone, or has been moved.
func (r *Reconciler) observe(ctx context.Context, key client.ObjectKey) (s *scope, err error) {
	s = &scope{}
	if s.run, err = find[inplacev1.HookRun](ctx, r.Client, key.Namespace, key.Name); s.run == nil || capi.DeletedForMove(s.run) {
		return nil, err
	}
	if s.cluster, err = find[clusterv1.Cluster](ctx, r.Client, key.Namespace, s.run.Spec.ClusterName); err != nil {
		return nil, err
	}
	if s.machineName() != "" && !hookruns.Ended(s.run) {
		s.machine, err = find[clusterv1.Machine](ctx, r.Client, key.Namespace, s.machineName())
	}
	if s.machine != nil && s.machine.Spec.ClusterName != s.run.Spec.ClusterName {
		s.machine = nil // Its name has gone to another Cluster's.
	}
	return s, err
}

// find returns nil if there is no such object.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, errors.Wrapf(client.IgnoreNotFound(err), "reading %T %s", *object, name)
	}
	return object, nil
}
