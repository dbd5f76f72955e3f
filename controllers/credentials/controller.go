// Package credentials makes the Secrets that UpgradePolicies name go along in a clusterctl move. clusterctl leaves
// behind a Secret that has neither an owner nor its move label.
package credentials

import (
	"context"
	stderrors "errors"
	"slices"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

// maxInterval bounds how long a Secret that was created or replaced goes unnoticed. The manager may not watch Secrets.
const maxInterval = 10 * time.Minute

// Reconciler labels the Secrets of one namespace. config/guard/secrets.yaml lets it change nothing else in them.
type Reconciler struct {
	// Client must read from the API server and not from a cache.
	Client      client.Client
	Policies    *policy.Resolver
	WatchFilter string

	cached client.Client
}

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	r.cached = mgr.GetClient()
	return errors.Wrap(ctrl.NewControllerManagedBy(mgr).Named("credentials").WithOptions(options).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cluster client.Object) []ctrl.Request {
			return []ctrl.Request{requestFor(cluster.GetNamespace())}
		}), builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&inplacev1.UpgradePolicy{}, handler.EnqueueRequestsFromMapFunc(r.servedBy), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(r), "setting up the credentials controller")
}

func requestFor(namespace string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Name: namespace}}
}

// servedBy returns the namespaces of the Clusters that a policy may serve.
func (r *Reconciler) servedBy(ctx context.Context, object client.Object) (namespaces []ctrl.Request) {
	for _, cluster := range r.Policies.Cached(r.cached).Served(ctx, object) {
		namespaces = append(namespaces, requestFor(cluster.Namespace))
	}
	return namespaces
}

func (r *Reconciler) clusters(ctx context.Context, namespace string) ([]clusterv1.Cluster, error) {
	var list clusterv1.ClusterList
	err := r.cached.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return slices.DeleteFunc(list.Items, func(cluster clusterv1.Cluster) bool { return !capi.Watched(&cluster, r.WatchFilter) }), err
}

// Reconcile looks at the namespace that the request names.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	clusters, err := r.clusters(ctx, req.Name)
	if len(clusters) == 0 {
		return ctrl.Result{}, errors.Wrap(err, "listing Clusters")
	}
	names, newest, err := r.Policies.Cached(r.cached).SecretNames(ctx, &clusters[0])
	if len(names) == 0 {
		return ctrl.Result{}, err
	}

	// A Secret that is missing is most often part of the same apply as a new policy or Cluster.
	for i := range clusters {
		if created := clusters[i].CreationTimestamp.Time; created.After(newest) {
			newest = created
		}
	}
	result := outcome.Outcome{LookAgain: maxInterval}
	for _, name := range names {
		offered, failure := r.label(ctx, client.ObjectKey{Namespace: req.Name, Name: string(name)})
		if err = stderrors.Join(err, failure); !offered {
			result.LookAgain = max(outcome.Soon, outcome.Backoff(time.Since(newest), maxInterval))
		}
	}
	return result.Result(err)
}

// label reports whether the Secret exists and is offered for upgrades. It reads only its metadata.
func (r *Reconciler) label(ctx context.Context, key client.ObjectKey) (offered bool, _ error) {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	if err := r.Client.Get(ctx, key, secret); err != nil || secret.Labels[inplacev1.CredentialsLabel] != "true" {
		return false, errors.Wrapf(client.IgnoreNotFound(err), "reading Secret %s", key)
	}
	// clusterctl moves an owned Secret with its owner or not at all, and that owner might take the label off again.
	if metav1.HasLabel(secret.ObjectMeta, clusterctlv1.ClusterctlMoveLabel) || len(secret.OwnerReferences) > 0 {
		return true, nil
	}
	logging.Action(ctx, "Adding the label for clusterctl move to", secret)
	patch := client.MergeFromWithOptions(secret.DeepCopy(), client.MergeFromWithOptimisticLock{})
	secret.Labels[clusterctlv1.ClusterctlMoveLabel] = ""
	return true, errors.Wrapf(client.IgnoreNotFound(r.Client.Patch(ctx, secret, patch)),
		"Secret %s would be left behind by clusterctl move; give it the label %s yourself", key, clusterctlv1.ClusterctlMoveLabel)
}
