package offline

import (
	"context"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

// checkSize refuses a Cluster with too many Machines, by one request for their metadata. If that request fails, so
// will the plan's own.
func checkSize(ctx context.Context, c client.Reader, namespace, cluster string) error {
	machines := &metav1.PartialObjectMetadataList{}
	machines.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(machineKind + "List"))
	err := c.List(ctx, machines, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster}, client.Limit(preflight.MaxMachines+1))
	if err == nil && len(machines.Items) > preflight.MaxMachines {
		return tooManyMachines(cluster)
	}
	return nil
}

func tooManyMachines(cluster string) error {
	return errors.Errorf("Cluster/%s has more than %d Machines, which is the limit. Upgrade it by replacing its Machines", cluster, preflight.MaxMachines)
}
