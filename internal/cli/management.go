package cli

import (
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// management is the management cluster.
type management struct {
	client.WithWatch

	// discovering assumes no kind, and so can tell which are installed.
	discovering client.Client

	// namespace is that of the flag, or else of the kubeconfig's context. Empty, it stands for all.
	namespace string
}

func (m *management) cluster(ctx context.Context, name string) (*clusterv1.Cluster, error) {
	if len(rest.IsValidPathSegmentName(name)) > 0 {
		return nil, badInputf("%q is not a Cluster's name; give the name alone, and its namespace with -n", name)
	}
	cluster := &clusterv1.Cluster{}
	err := m.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: name}, cluster)
	if apierrors.IsNotFound(err) {
		return nil, m.noCluster(name)
	}
	return cluster, errors.Wrapf(err, "reading Cluster %s", name)
}

func (m *management) noCluster(name string) error {
	return badInputf("there is no Cluster %s in namespace %s; check the name, -n and --context", name, m.namespace)
}

// explainKind explains an error in listing or creating one of our kinds.
func explainKind(err error, doing, kind string) error {
	if apierrors.IsNotFound(err) {
		return errors.Errorf("this cluster has no %s kind; choose the management cluster, or install Cluster API In-Place there", kind)
	}
	return errors.Wrapf(err, "%s %ss", doing, kind)
}

// deleteExactly spares a later object of the same name.
func (m *management) deleteExactly(ctx context.Context, object client.Object) error {
	return client.IgnoreNotFound(m.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}
