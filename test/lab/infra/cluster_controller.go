package infra

import (
	"context"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

const (
	finalizer = "infrastructure.cluster.x-k8s.io/lab"

	// A reconcile blocks while its backend boots something, so there must be a worker for every boot.
	concurrency = 100
)

// SetupWithManager adds the provider's controllers to mgr.
func SetupWithManager(ctx context.Context, mgr ctrl.Manager, backend Backend) error {
	toLabCluster := util.ClusterToInfrastructureMapFunc(ctx, labv1.GroupVersion.WithKind("LabCluster"), mgr.GetClient(), &labv1.LabCluster{})
	err := ctrl.NewControllerManagedBy(mgr).
		For(&labv1.LabCluster{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(toLabCluster)).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency}).
		Complete(&clusterReconciler{client: mgr.GetClient(), backend: backend})
	if err != nil {
		return errors.Wrap(err, "setting up the LabCluster controller")
	}
	return errors.Wrap(setupMachineController(mgr, backend), "setting up the LabMachine controller")
}

type clusterReconciler struct {
	client  client.Client
	backend Backend
}

func (r *clusterReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	labCluster := &labv1.LabCluster{}
	if err := r.client.Get(ctx, req.NamespacedName, labCluster); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster, err := util.GetOwnerCluster(ctx, r.client, labCluster.ObjectMeta)
	switch {
	case err != nil:
		return ctrl.Result{}, err
	case cluster == nil, annotations.IsPaused(cluster, labCluster):
		return ctrl.Result{}, nil
	case !labCluster.DeletionTimestamp.IsZero():
		return ctrl.Result{}, r.delete(ctx, cluster, labCluster)
	case labCluster.Status.Initialization.Provisioned:
		return ctrl.Result{}, nil
	default:
		return ctrl.Result{}, r.provision(ctx, cluster, labCluster)
	}
}

func (r *clusterReconciler) provision(ctx context.Context, cluster *clusterv1.Cluster, labCluster *labv1.LabCluster) error {
	if err := patch(ctx, r.client, labCluster, func() { controllerutil.AddFinalizer(labCluster, finalizer) }); err != nil {
		return err
	}
	// A cluster with a virtual IP brings its own endpoint.
	if !labCluster.Spec.ControlPlaneEndpoint.IsValid() {
		endpoint, err := r.backend.CreateCluster(ctx, cluster)
		if err != nil {
			return errors.Wrap(err, "creating the cluster's endpoint")
		}
		if err := patch(ctx, r.client, labCluster, func() { labCluster.Spec.ControlPlaneEndpoint = endpoint }); err != nil {
			return err
		}
	}
	return patchStatus(ctx, r.client, labCluster, func() { labCluster.Status.Initialization.Provisioned = true })
}

func (r *clusterReconciler) delete(ctx context.Context, cluster *clusterv1.Cluster, labCluster *labv1.LabCluster) error {
	if err := r.backend.DeleteCluster(ctx, cluster); err != nil {
		return errors.Wrap(err, "deleting the cluster's endpoint")
	}
	return patch(ctx, r.client, labCluster, func() { controllerutil.RemoveFinalizer(labCluster, finalizer) })
}

func patch(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	change()
	return errors.Wrapf(c.Patch(ctx, obj, before), "patching %s", obj.GetName())
}

func patchStatus(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	change()
	return errors.Wrapf(c.Status().Patch(ctx, obj, before), "patching the status of %s", obj.GetName())
}
