package capi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Reservation says, for each object that declares a version, whether others must leave that version and its
// templates alone. config/guard/versions.yaml enforces it.
type Reservation map[client.Object]bool

// Reservation returns the reservation of those pools and no others. A topology goes with its control plane.
func (s *Snapshot) Reservation(pools []string) Reservation {
	reservation := Reservation{}
	for _, pool := range s.Pools {
		wanted := slices.Contains(pools, pool.ID)
		if owner := pool.owner(); owner != nil {
			reservation[owner] = wanted
		}
		if pool.IsControlPlane() && s.Cluster.Spec.Topology.IsDefined() {
			reservation[s.Cluster] = wanted
		}
	}
	return reservation
}

// Done reports whether the objects are labelled accordingly.
func (r Reservation) Done() bool {
	for object, wanted := range r {
		if _, reserved := object.GetLabels()[inplacev1.ReservedLabel]; reserved != wanted {
			return false
		}
	}
	return true
}

// Write labels the objects.
func (r Reservation) Write(ctx context.Context, c client.Client) error {
	for _, object := range slices.SortedFunc(maps.Keys(r), func(a, b client.Object) int { return strings.Compare(ID(a), ID(b)) }) {
		if err := reserve(ctx, c, object, r[object]); err != nil {
			return err
		}
	}
	return nil
}

// EndReservation frees every object of the Cluster. It needs no Snapshot, so that it works whatever else is wrong.
func EndReservation(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) error {
	reserved := client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name, inplacev1.ReservedLabel: "true"}
	for _, list := range []client.ObjectList{&controlplanev1.KubeadmControlPlaneList{}, &clusterv1.MachineDeploymentList{}, &clusterv1.MachineSetList{}} {
		if err := c.List(ctx, list, client.InNamespace(cluster.Namespace), reserved); err != nil {
			return errors.Wrap(err, "listing the reserved pools")
		}
		if err := meta.EachListItem(list, func(object runtime.Object) error { return reserve(ctx, c, object.(client.Object), false) }); err != nil {
			return err
		}
	}
	return reserve(ctx, c, cluster, false)
}

func reserve(ctx context.Context, c client.Client, object client.Object, wanted bool) error {
	return errors.Wrapf(update(ctx, c, object, func() {
		if wanted {
			label(object, inplacev1.ReservedLabel, "true")
		} else {
			delete(object.GetLabels(), inplacev1.ReservedLabel)
		}
	}), "labelling %s", ID(object))
}
