// Package clusterupgrade carries out a ClusterUpgrade. Each reconcile observes the cluster (observe.go), decides
// on one action (decide.go), takes it (act.go) and reports (status.go). Nothing is remembered in between, so
// any manager can go on where another has died.
package clusterupgrade

import (
	"cmp"
	"context"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// Reconciler carries out ClusterUpgrades.
type Reconciler struct {
	// Client must read from the API server and not from a cache. Watches only say when to look: a pause is
	// never lifted, and no node started, on the word of a cache that may be late.
	Client      client.Client
	Workloads   *workload.Connector
	Policies    *policy.Resolver
	WatchFilter string

	// Clock tells the time for every decision. The default is the system's.
	Clock clock.PassiveClock

	// VersionAnnotations count as ours, besides our own.
	VersionAnnotations []string

	cached         client.Reader
	watcher        *workload.Watcher
	infrastructure *capi.InfrastructureWatch
	events         events.EventRecorder
	drainForecasts *cache.Expiring
	rests          *cache.Expiring
}

// Reconcile takes one ClusterUpgrade one action further.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if left := r.restLeft(req.NamespacedName); left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	upgrade := &inplacev1.ClusterUpgrade{}
	if err := r.Client.Get(ctx, req.NamespacedName, upgrade); err != nil {
		r.watcher.Forget(req.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if capi.DeletedForMove(upgrade) {
		r.watcher.Forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	if restored, err := r.restore(ctx, upgrade); restored {
		return outcome.Outcome{LookAgain: outcome.AtOnce}.Result(err)
	}
	if finished(upgrade) {
		r.watcher.Forget(req.NamespacedName)
		if upgrade.Spec.DryRun && finalizer.On(upgrade) {
			if err := r.dropChecks(ctx, upgrade); err != nil {
				return ctrl.Result{}, err
			}
		}
		blocks, err := r.retire(ctx, upgrade)
		return outcome.Outcome{LookAgain: blocks}.Result(err)
	}
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", klog.KRef(req.Namespace, upgrade.Spec.ClusterName)))

	s := &scope{upgrade: upgrade, cluster: &clusterv1.Cluster{}}
	switch err := r.Client.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: upgrade.Spec.ClusterName}, s.cluster); {
	case apierrors.IsNotFound(err):
		s.cluster = nil
	case err != nil:
		return ctrl.Result{}, errors.Wrap(err, "reading the Cluster")
	case !capi.Watched(s.cluster, r.WatchFilter):
		r.watcher.Forget(req.NamespacedName)
		return ctrl.Result{}, nil
	default:
		if err := r.adopt(ctx, s); err != nil {
			return outcome.Outcome{}.Result(err)
		}
	}

	before := upgrade.Status.DeepCopy()
	next, err := r.step(ctx, s)
	r.watchWorkload(s)
	r.rest(s, next.action)
	if apierrors.IsConflict(err) {
		return next.Result(err)
	}
	if err != nil {
		next = decision{phase: inplacev1.ClusterUpgradeWaiting, Outcome: outcome.Retrying(err)}
		if outcome.Of(upgrade).Reason == movingReason && s.machines == nil {
			next.Reason = movingReason // The wait for the Cluster's status is not over.
		}
	}
	if err := cmp.Or(r.report(ctx, s, before, next), err); err != nil {
		return next.Result(err)
	}
	return next.Result(r.offerMove(ctx, s, next))
}

func (r *Reconciler) step(ctx context.Context, s *scope) (decision, error) {
	if standStill, err := r.awaitMove(ctx, s); standStill != nil || err != nil {
		return ptr.Deref(standStill, decision{}), err
	}
	if err := r.observe(ctx, s); err != nil {
		return decision{}, err
	}
	next, err := r.choose(ctx, s)
	if err != nil {
		return decision{}, err
	}
	if next, err = r.act(ctx, s, next); err != nil || next.action != upgradeMachine {
		return next, err
	}
	return r.fillPace(ctx, s, next)
}

// choose decides, and again after observing what is costly and matters only to that decision.
func (r *Reconciler) choose(ctx context.Context, s *scope) (decision, error) {
	next := decide(&s.situation)

	// Asking each etcd member is slow, so it is left until the answer can matter.
	sinceProgress := s.now.Sub(s.machines.lastProgress())
	if next.needsEtcd(sinceProgress) {
		if err := r.observeEtcd(ctx, s); err != nil {
			return decision{}, err
		}
		next = decide(&s.situation)
	}
	if s.needsSettings(next) {
		s.observeSettings(ctx)
		next = decide(&s.situation)
	}
	if s.needsDrainForecast(next) {
		r.observeDrains(ctx, s, next)
		next = decide(&s.situation)
	}
	if s.planned && !s.recovering && s.rules.MaxUnreadyPods != nil && (next.starts || next.action == conclude) {
		s.observePods(ctx)
		next = decide(&s.situation)
	}
	if s.pausedByOthers() {
		// A move may have begun to delete what was just observed.
		if standStill, err := r.awaitMove(ctx, s); standStill != nil || err != nil {
			return ptr.Deref(standStill, decision{}), err
		}
		next = yield(&s.situation, next)
	}
	// What a machine's restart has upset soon passes, and not all of it can be watched: etcd's answer, for one.
	if next.action == nothing && next.phase == inplacev1.ClusterUpgradeWaiting && !next.Stalled {
		next.LookAgain = outcome.Backoff(sinceProgress, next.LookAgain)
	}
	return next, nil
}

// adopt gives a ClusterUpgrade, whoever wrote it, its Cluster's label and owner reference, and our finalizer.
// Unless someone else has paused the Cluster it also blocks a move, and so does that before anything starts.
func (r *Reconciler) adopt(ctx context.Context, s *scope) error {
	before := s.upgrade.DeepCopy()
	if !s.upgrade.DeletionTimestamp.IsZero() {
		return nil
	}
	metav1.SetMetaDataLabel(&s.upgrade.ObjectMeta, clusterv1.ClusterNameLabel, s.cluster.Name)
	controllerutil.AddFinalizer(s.upgrade, inplacev1.Finalizer)
	if !s.pausedByOthers() {
		capi.SetBlocksMove(s.upgrade, true)
		savedstatus.Drop(s.upgrade)
	}
	if err := controllerutil.SetOwnerReference(s.cluster, s.upgrade, r.Client.Scheme()); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(before, s.upgrade) {
		return nil
	}
	return errors.Wrap(r.Client.Patch(ctx, s.upgrade, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})), "adopting the ClusterUpgrade")
}

func finished(upgrade *inplacev1.ClusterUpgrade) bool { return !upgrade.Status.FinishedAt.IsZero() }
