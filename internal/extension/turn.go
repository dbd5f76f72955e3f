package extension

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// A Machine takes its turn by the same claim on the Cluster as a ClusterUpgrade does, so of two that claim at once,
// one gets a conflict. A ClusterUpgrade does not take that claim away either: it reads the Machines after the
// Cluster, and a Machine is marked as updating before it claims.

// claimPrefix cannot begin a ClusterUpgrade's name.
const claimPrefix = "Machine:"

func claimOf(machine string) string { return claimPrefix + machine }

// claimingMachine returns the name of the Machine whose turn it is, if it is any's.
func claimingMachine(cluster *clusterv1.Cluster) (string, bool) {
	return strings.CutPrefix(capi.Claimant(cluster), claimPrefix)
}

// updating reports whether Cluster API has finished writing the Machine's new spec, and awaits its update.
func updating(machine *clusterv1.Machine) bool {
	_, marked := machine.Annotations[clusterv1.UpdateInProgressAnnotation]
	pending := strings.Split(machine.Annotations[runtimev1.PendingHooksAnnotation], ",")
	return marked && slices.Contains(pending, "UpdateMachine") && machine.DeletionTimestamp.IsZero()
}

// otherRoute says what of a ClusterUpgrade's keeps the hooks from the Cluster, or is "".
func (e *Extension) otherRoute(ctx context.Context, cluster *clusterv1.Cluster) (string, error) {
	if name, ours := claimingMachine(cluster); !ours && name != "" {
		upgrade := &inplacev1.ClusterUpgrade{}
		switch err := e.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, upgrade); {
		case client.IgnoreNotFound(err) != nil:
			return "", errors.Wrapf(err, "reading ClusterUpgrade/%s", name)
		case err == nil && upgrade.Status.FinishedAt.IsZero() && upgrade.Spec.ClusterName == cluster.Name:
			return capi.ID(upgrade) + ": is working on this Cluster, and cannot finish while another version is due. Cancel it, or put the edited version back.", nil
		}
	}
	if hold := capi.HoldOn(cluster); hold.State != capi.Unheld {
		return fmt.Sprintf("%s: is still held for an upgrade to %s. Request that version by the annotation first.", capi.ID(cluster), hold.Version), nil
	}
	return "", nil
}
