package capi

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// clusterctl move lists a namespace's objects and notes which of them block it. It refuses a paused Cluster, pauses
// it, and waits for those objects alone. Then it creates each object at the destination, owners first and without
// status, deletes them at the source in the reverse order, and unpauses the Cluster at the destination.

// PausedByOthers reports whether the Cluster has a spec.paused that is not ours. Nothing tells clusterctl's pause
// from a person's, so any such pause may be the start of a move.
func PausedByOthers(cluster *clusterv1.Cluster) bool {
	return ptr.Deref(cluster.Spec.Paused, false) && HoldOn(cluster).State != Paused
}

// BlocksMove reports whether clusterctl would wait for the object.
func BlocksMove(object client.Object) bool {
	_, blocks := object.GetAnnotations()[clusterctlv1.BlockMoveAnnotation]
	return blocks
}

// SetBlocksMove changes that in memory.
func SetBlocksMove(object client.Object, blocks bool) {
	if blocks {
		annotate(object, clusterctlv1.BlockMoveAnnotation, "")
	} else {
		delete(object.GetAnnotations(), clusterctlv1.BlockMoveAnnotation)
	}
}

// DeletedForMove reports whether the object lives on in another management cluster. clusterctl removes all its other
// annotations when it sets this one, so what is left says nothing of requests or marks.
func DeletedForMove(object client.Object) bool {
	_, moved := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
	return moved
}

// InTransit reports whether a move may have brought or left only some of the Cluster's objects.
//
// The control-plane Machines tell. At the destination they have no status until the pause is lifted. At the source
// they go before the ClusterUpgrades, the infrastructure cluster and the Cluster, which are nearer the root.
func InTransit(ctx context.Context, c client.Reader, cluster *clusterv1.Cluster) (bool, error) {
	if !PausedByOthers(cluster) {
		return false, nil
	}
	var machines clusterv1.MachineList
	if err := c.List(ctx, &machines, client.InNamespace(cluster.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.HasLabels{clusterv1.MachineControlPlaneLabel}); err != nil {
		return false, errors.Wrap(err, "listing the control-plane Machines")
	}
	return !slices.ContainsFunc(pointers(machines.Items), func(machine *clusterv1.Machine) bool {
		return machine.Status.NodeRef.IsDefined() && !DeletedForMove(machine)
	}), nil
}

// AwaitedStatus names an object whose status Cluster API has yet to rebuild after a move, or returns "".
func AwaitedStatus(ctx context.Context, c client.Reader, cluster *clusterv1.Cluster) (string, error) {
	if !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
		return ID(cluster), nil
	}
	var machines clusterv1.MachineList
	if err := c.List(ctx, &machines, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}); err != nil {
		return "", errors.Wrap(err, "listing Machines")
	}
	for _, machine := range pointers(machines.Items) {
		if LacksStatus(machine) {
			return ID(machine), nil
		}
	}
	return "", nil
}

// LacksStatus reports whether the Machine has a host, and does not show its Node and its addresses. The two come
// back separately, the addresses along with the word that the infrastructure is provisioned.
func LacksStatus(machine *clusterv1.Machine) bool {
	return machine.Spec.ProviderID != "" && machine.DeletionTimestamp.IsZero() &&
		(!machine.Status.NodeRef.IsDefined() || !ptr.Deref(machine.Status.Initialization.InfrastructureProvisioned, false))
}
