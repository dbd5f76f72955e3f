package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// selecting is a kind whose objects select Clusters.
type selecting[T client.Object] struct {
	kind string

	// noun is the kind in the names of checks.
	noun string

	newList  func() client.ObjectList
	selector func(T) *metav1.LabelSelector
}

var (
	policies = selecting[*inplacev1.UpgradePolicy]{
		kind: "UpgradePolicy", noun: "Policy",
		newList:  func() client.ObjectList { return &inplacev1.UpgradePolicyList{} },
		selector: func(p *inplacev1.UpgradePolicy) *metav1.LabelSelector { return &p.Spec.ClusterSelector },
	}
	catalogs = selecting[*inplacev1.ReleaseCatalog]{
		kind: "ReleaseCatalog", noun: "Catalog",
		newList:  func() client.ObjectList { return &inplacev1.ReleaseCatalogList{} },
		selector: func(c *inplacev1.ReleaseCatalog) *metav1.LabelSelector { return &c.Spec.ClusterSelector },
	}
)

// namespaces returns where a Cluster's policy or catalog may be, the stronger place first.
func (r *Resolver) namespaces(cluster *clusterv1.Cluster) []string {
	if r.Namespace == "" || r.Namespace == cluster.Namespace {
		return []string{cluster.Namespace}
	}
	return []string{cluster.Namespace, r.Namespace}
}

// Reach returns the namespace whose Clusters a policy or catalog may serve, or "" for all.
func (r *Resolver) Reach(object client.Object) string {
	if object.GetNamespace() == r.Namespace {
		return metav1.NamespaceAll
	}
	return object.GetNamespace()
}

// Served returns the Clusters that a policy or catalog may serve, for a watch to wake.
func (r *Resolver) Served(ctx context.Context, object client.Object) []ctrl.Request {
	var clusters clusterv1.ClusterList
	if err := r.Client.List(ctx, &clusters, client.InNamespace(r.Reach(object)), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Failed to list Clusters")
	}
	requests := make([]ctrl.Request, len(clusters.Items))
	for i := range clusters.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&clusters.Items[i])
	}
	return requests
}

// choose returns the object of that name, which the field namedIn gave. Without a name it returns the one that
// selects the Cluster, or nil.
func (k selecting[T]) choose(ctx context.Context, r *Resolver, cluster *clusterv1.Cluster, name, namedIn string) (none T, _ error) {
	for _, namespace := range r.namespaces(cluster) {
		matches, err := k.list(ctx, r.Client, namespace)
		if err == nil && name != "" {
			matches = slices.DeleteFunc(matches, func(object T) bool { return object.GetName() != name })
		} else if err == nil {
			matches, err = k.selecting(matches, cluster)
		}

		switch {
		case err != nil:
			return none, err
		case len(matches) == 1:
			return matches[0], nil
		case len(matches) > 1:
			return none, problem("Ambiguous"+k.noun, capi.ID(cluster), fmt.Sprintf(
				"is selected by both %s and %s in namespace %s. Narrow the spec.clusterSelector of one.", capi.ID(matches[0]), capi.ID(matches[1]), namespace))
		}
	}
	if name == "" {
		return none, nil
	}
	return none, problem(k.noun+"NotFound", k.kind+"/"+name, fmt.Sprintf(
		"does not exist in namespace %s. Create it, or correct %s.", strings.Join(r.namespaces(cluster), " or "), namedIn))
}

func (k selecting[T]) selecting(objects []T, cluster *clusterv1.Cluster) ([]T, error) {
	var matches []T
	for _, object := range objects {
		selector, err := k.parseSelector(object)
		if err != nil {
			return nil, err
		}
		if selector.Matches(labels.Set(cluster.Labels)) {
			matches = append(matches, object)
		}
	}
	return matches, nil
}

func (k selecting[T]) parseSelector(object T) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(k.selector(object))
	if err != nil {
		return nil, problem("Invalid"+k.noun, capi.ID(object), fmt.Sprintf("has an invalid spec.clusterSelector (%v). Correct it.", err))
	}
	return selector, nil
}

func (k selecting[T]) list(ctx context.Context, c client.Reader, namespace string) ([]T, error) {
	list := k.newList()
	if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return nil, errors.Wrapf(err, "listing each %s in namespace %s", k.kind, namespace)
	}
	var objects []T
	err := meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(T))
		return nil
	})
	return objects, err
}
