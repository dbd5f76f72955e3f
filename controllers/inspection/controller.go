// Package inspection reads the certificates of each control-plane node once a day, where a policy asks for that,
// and notes them on its Machine. It changes nothing on a node.
package inspection

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fairness"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const jobTimeout = 2 * time.Minute

// Reconciler visits one control-plane Machine's node when its time has come.
type Reconciler struct {
	// Client must read from the API server and not from a cache. It is used only for a visit.
	Client      client.Client
	Workloads   *workload.Connector
	Policies    *policy.Resolver
	WatchFilter string

	cached         client.Reader
	cachedPolicies *policy.Resolver
	runner         *jobrunner.Runner
	rounds         rounds
	clock          clock.PassiveClock
	events         events.EventRecorder
}

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	r.cached, r.cachedPolicies, r.runner = mgr.GetClient(), r.Policies.Cached(mgr.GetClient()), jobrunner.New()
	r.clock, r.events = clock.RealClock{}, mgr.GetEventRecorder("inplace.cluster.x-k8s.io/inspection")

	controlPlane := predicate.NewPredicateFuncs(func(machine client.Object) bool {
		_, is := machine.GetLabels()[clusterv1.MachineControlPlaneLabel]
		return is
	})
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
	fair, options := fairness.Share(r, options)
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).Named("inspection").WithOptions(options).
		For(&clusterv1.Machine{}, builder.OnlyMetadata, builder.WithPredicates(controlPlane, edited)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) []ctrl.Request {
			return r.machines(ctx, client.InNamespace(cluster.GetNamespace()), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.GetName()})
		}), builder.WithPredicates(edited)).
		Watches(&inplacev1.UpgradePolicy{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
			return r.machines(ctx, client.InNamespace(r.Policies.Reach(changed)))
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(r.runner).
		Complete(fair), "setting up the inspection controller")
}

func (r *Reconciler) machines(ctx context.Context, options ...client.ListOption) (requests []ctrl.Request) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineList"))
	if err := r.cached.List(ctx, list, append(options, client.HasLabels{clusterv1.MachineControlPlaneLabel})...); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Failed to list Machines")
	}
	for i := range list.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return requests
}

// Reconcile begins a visit, or notes its result.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	machine, cluster, chosen, err := r.observe(ctx, req.NamespacedName)
	if chosen == nil {
		if err == nil {
			r.runner.Forget(req.NamespacedName)
			r.rounds.forget(req.NamespacedName)
		}
		return ctrl.Result{}, err
	}

	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", klog.KObj(cluster)))

	switch run := r.runner.Status(req.NamespacedName); {
	case run.JobID != "" && run.EndedAt.IsZero():
		return ctrl.Result{}, nil
	case capi.Claimant(cluster) != "" || capi.PausedByOthers(cluster):
		// An upgrade reads the certificates itself, and may outdate what a visit has read. A move must find all as it was.
		r.runner.Forget(req.NamespacedName)
		r.rounds.leave(req.NamespacedName)
		return ctrl.Result{}, nil
	case run.JobID != "":
		if err := r.conclude(ctx, req.NamespacedName, cluster, chosen, run); err != nil {
			return outcome.Outcome{}.Result(err)
		}
		return ctrl.Result{RequeueAfter: outcome.Later}, nil // By then the cache has the record.
	}

	_, recorded := certificates.Of(machine)
	if wait := r.rounds.enter(machine, recorded, chosen.Revision(), r.clock.Now()); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	if err := r.visit(ctx, req.NamespacedName, cluster); err != nil {
		r.failed(ctx, machine, err)
		return ctrl.Result{RequeueAfter: outcome.Soon}, nil
	}
	return ctrl.Result{}, nil
}

// observe reads only caches. It returns no policy for a Machine that is not to be visited.
func (r *Reconciler) observe(ctx context.Context, key client.ObjectKey) (*metav1.PartialObjectMetadata, *clusterv1.Cluster, *policy.Policy, error) {
	machine, cluster := &metav1.PartialObjectMetadata{}, &clusterv1.Cluster{}
	machine.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Machine"))
	err := r.cached.Get(ctx, key, machine)
	if err == nil {
		err = r.cached.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: machine.Labels[clusterv1.ClusterNameLabel]}, cluster)
	}
	if err != nil || !capi.Watched(cluster, r.WatchFilter) || !cluster.DeletionTimestamp.IsZero() || !machine.DeletionTimestamp.IsZero() ||
		!capi.IsKubeadmControlPlane(cluster.Spec.ControlPlaneRef) {
		return nil, nil, nil, client.IgnoreNotFound(err)
	}
	chosen, err := r.cachedPolicies.Choose(ctx, cluster, "")
	if _, isProblem := policy.AsFinding(err); isProblem || (err == nil && chosen.Certificates() == nil) {
		return nil, nil, nil, nil // The upkeep controller reports a policy that cannot be chosen.
	}
	return machine, cluster, chosen, err
}

func (r *Reconciler) visit(ctx context.Context, key client.ObjectKey, cluster *clusterv1.Cluster) error {
	machine := &clusterv1.Machine{}
	if err := r.Client.Get(ctx, key, machine); err != nil {
		return err
	}
	if !machine.Status.NodeRef.IsDefined() {
		return errNotJoined
	}
	chosen, err := r.Policies.Choose(ctx, cluster, "")
	if err != nil {
		return err
	}
	access, err := chosen.Unlock(ctx)
	if err != nil {
		return err
	}
	node, err := access.Transport(ctx, machine, machine.Status.NodeRef.Name, false)
	if err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Reading the node's certificates")
	r.runner.Follow(key, node, job.Job{
		Format: job.Format, ID: fmt.Sprintf("certificates-%d", r.clock.Now().UnixMilli()), Kind: job.Inspect,
		NodeName: machine.Status.NodeRef.Name, Role: job.ControlPlane, TimeoutSeconds: int64(jobTimeout.Seconds()),
	}, "", true)
	return nil
}

var errNotJoined = errors.New("it has no Node yet")

// conclude notes what a visit has found, and reports what no renewal can help.
func (r *Reconciler) conclude(ctx context.Context, key client.ObjectKey, cluster *clusterv1.Cluster, chosen *policy.Policy, run jobrunner.Run) error {
	machine := &clusterv1.Machine{}
	if err := r.Client.Get(ctx, key, machine); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !chosen.UsesSSH() {
		r.cleanUp(ctx, cluster)
	}
	switch {
	case run.Err != nil:
		r.failed(ctx, machine, run.Err)
	case !run.Succeeded():
		r.failed(ctx, machine, errors.New(run.Journal.Failure.Message))
	case run.Journal.Facts.Certificates == nil:
		r.failed(ctx, machine, errors.New("the agent has found none"))
	default:
		record := certificates.NewRecord(*run.Journal.Facts.Certificates)
		if err := capi.NoteCertificates(ctx, r.Client, machine, record); err != nil {
			return err
		}
		for _, finding := range record.Findings(capi.ID(machine), r.clock.Now()) {
			r.events.Eventf(cluster, machine, corev1.EventTypeWarning, finding.Check, "ReadCertificates", "%s", outcome.OneLine(finding.String()))
		}
		r.rounds.succeeded(key, r.clock.Now())
	}
	r.runner.Forget(key)
	return nil
}

// cleanUp removes what the pod transport has made, unless an upgrade has begun to use that.
func (r *Reconciler) cleanUp(ctx context.Context, cluster *clusterv1.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, outcome.Later)
	defer cancel()
	others, err := machineupgrades.List(ctx, r.Client, cluster.Namespace, cluster.Name)
	if err != nil || slices.ContainsFunc(others, func(m *inplacev1.MachineUpgrade) bool { return !machineupgrades.Ended(m) }) {
		return
	}
	connection, err := r.Workloads.Connect(ctx, cluster)
	if err == nil {
		err = pod.CleanUp(ctx, connection.Config())
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Leaving the agent's namespace in the workload cluster")
	}
}

func (r *Reconciler) failed(ctx context.Context, machine client.Object, cause error) {
	r.rounds.failed(client.ObjectKeyFromObject(machine), r.clock.Now())
	if !errors.Is(cause, errNotJoined) {
		ctrl.LoggerFrom(ctx).Error(cause, "Failed to read the node's certificates")
		r.events.Eventf(machine, nil, corev1.EventTypeWarning, "CertificatesUnread", "ReadCertificates", "%s",
			outcome.OneLine(fmt.Sprintf("Its certificates cannot be read: %s. Check the policy's access. This is tried again, at least once an hour.", strings.TrimSuffix(cause.Error(), "."))))
	}
}
