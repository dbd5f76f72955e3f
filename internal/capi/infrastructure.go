package capi

import (
	"context"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// InfrastructureWatch wakes a controller when the annotations of an infrastructure cluster change. Kinds are
// watched as Clusters name them, and as metadata only, so no provider has to be known in advance.
type InfrastructureWatch struct {
	live    client.Client
	cached  client.Reader
	tracker *external.ObjectTracker
	wake    handler.MapFunc
}

// NewInfrastructureWatch returns a watch of no kind yet. wake is given the Cluster of the object that changed.
func NewInfrastructureWatch(mgr ctrl.Manager, live client.Client, c controller.Controller, wake handler.MapFunc) *InfrastructureWatch {
	return &InfrastructureWatch{
		live:    live,
		cached:  mgr.GetClient(),
		tracker: &external.ObjectTracker{Controller: c, Cache: mgr.GetCache(), Scheme: mgr.GetScheme(), PredicateLogger: ptr.To(mgr.GetLogger())},
		wake:    wake,
	}
}

// Add watches the kind of the Cluster's infrastructure cluster. It returns false while that kind is not installed.
func (w *InfrastructureWatch) Add(ctx context.Context, cluster *clusterv1.Cluster) (bool, error) {
	infra, err := infrastructureKind(ctx, w.live, cluster)
	if infra == nil {
		return !cluster.Spec.InfrastructureRef.IsDefined(), err
	}
	kind := infra.GroupVersionKind().GroupKind()
	return true, w.tracker.Watch(ctrl.LoggerFrom(ctx), infra, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		var clusters clusterv1.ClusterList
		if err := w.cached.List(ctx, &clusters, client.InNamespace(changed.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Failed to list Clusters")
		}
		for i := range clusters.Items {
			if ref := clusters.Items[i].Spec.InfrastructureRef; ref.Name == changed.GetName() && ref.GroupKind() == kind {
				return w.wake(ctx, &clusters.Items[i])
			}
		}
		return nil
	}), predicate.AnnotationChangedPredicate{})
}

// infrastructureCluster reads the metadata of the Cluster's infrastructure cluster, or nil if there is none yet.
func infrastructureCluster(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) (*metav1.PartialObjectMetadata, error) {
	infra, err := infrastructureKind(ctx, c, cluster)
	if infra == nil {
		return nil, err
	}
	ref := cluster.Spec.InfrastructureRef
	if err := c.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}, infra); err != nil {
		return nil, errors.Wrapf(client.IgnoreNotFound(err), "reading %s/%s", ref.Kind, ref.Name)
	}
	return infra, nil
}

// infrastructureKind returns an empty object of that kind, or nil if the Cluster names none or it is not installed.
func infrastructureKind(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) (*metav1.PartialObjectMetadata, error) {
	ref := cluster.Spec.InfrastructureRef
	if !ref.IsDefined() {
		return nil, nil
	}
	infra := &metav1.PartialObjectMetadata{}

	// Metadata is the same in every version of a kind, so any will do.
	mapping, err := c.RESTMapper().RESTMapping(ref.GroupKind())
	if err == nil {
		infra.SetGroupVersionKind(mapping.GroupVersionKind)
		return infra, nil
	}
	if meta.IsNoMatchError(err) {
		// The mapper never asks again which versions a group has, and all providers share one group. So a
		// provider that was installed since is found only by its version, which its CRD's contract label gives.
		var object client.Object
		if object, err = external.GetObjectFromContractVersionedRef(ctx, c, ref, cluster.Namespace); err == nil {
			infra.SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
			return infra, nil
		}
	}
	return nil, errors.Wrapf(client.IgnoreNotFound(err), "looking up kind %s", ref.GroupKind())
}
