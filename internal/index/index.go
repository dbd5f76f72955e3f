// Package index finds our objects in the manager's cache, at a cost that does not grow with their namespace.
package index

import (
	"context"

	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

// Index is a way to find the cached objects of one kind. The API server knows none of them.
type Index struct {
	Kind    client.Object
	Field   string
	Extract client.IndexerFunc
}

var (
	// OfCluster finds ClusterUpgrades by the name of their Cluster.
	OfCluster = Index{&inplacev1.ClusterUpgrade{}, "spec.clusterName", func(object client.Object) []string {
		return []string{object.(*inplacev1.ClusterUpgrade).Spec.ClusterName}
	}}

	// OfMachine finds MachineUpgrades by the name of their Machine.
	OfMachine = Index{&inplacev1.MachineUpgrade{}, "spec.machineName", func(object client.Object) []string {
		return []string{object.(*inplacev1.MachineUpgrade).Spec.MachineName}
	}}

	// InFlight finds the MachineUpgrades in flight by the name of their Cluster.
	InFlight = Index{&inplacev1.MachineUpgrade{}, "inFlight", func(object client.Object) []string {
		if m := object.(*inplacev1.MachineUpgrade); machineupgrades.InFlight(m) {
			return []string{m.Spec.ClusterName}
		}
		return nil
	}}

	// All are those that Setup adds.
	All = []Index{OfCluster, OfMachine, InFlight}
)

// Named selects the objects under that name.
func (i Index) Named(name string) client.MatchingFields { return client.MatchingFields{i.Field: name} }

// Setup adds every index to a cache that has not started.
func Setup(ctx context.Context, indexer client.FieldIndexer) error {
	for _, i := range All {
		if err := indexer.IndexField(ctx, i.Kind, i.Field, i.Extract); err != nil {
			return errors.Wrapf(err, "indexing each %T by %s", i.Kind, i.Field)
		}
	}
	return nil
}
