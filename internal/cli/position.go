package cli

import (
	"context"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

// position is where an upgrade stands.
type position struct {
	// controlPlaneHop is the version of the hop that the control plane is inside, if any. notUpgraded have yet to reach it.
	controlPlaneHop string
	notUpgraded     []string

	// inFlight are the Machines whose turn has begun, and committed those of them whose upgrade can no longer be stopped.
	inFlight, committed []string

	hasClass bool
}

func (l listing) locate(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) (at position, _ error) {
	all, err := l.machineUpgrades(ctx, l.cluster)
	if err != nil {
		return at, err
	}
	cluster, err := l.management.cluster(ctx, l.cluster)
	if err != nil {
		return at, err
	}
	at.hasClass = cluster.Spec.Topology.IsDefined()
	hold := capi.HoldOn(cluster)
	for _, m := range turnsOf(upgrade, all) {
		if machineupgrades.InFlight(m) {
			at.inFlight = append(at.inFlight, m.Spec.MachineName)
		}
		if machineupgrades.Committed(m) {
			at.committed = append(at.committed, m.Spec.MachineName)
		}
		if !m.Spec.ControlPlane || !strings.HasPrefix(hold.Pool, "KubeadmControlPlane/") || m.Spec.Version != hold.Version.String() {
			continue
		}
		if machineupgrades.Committed(m) || machineupgrades.Verified(m) || (m.Status.NodeChanged && !m.Status.RolledBack) {
			at.controlPlaneHop = m.Spec.Version
		}
		if !machineupgrades.Verified(m) {
			at.notUpgraded = append(at.notUpgraded, m.Spec.MachineName)
		}
	}
	return at, nil
}

func stillFinish(machines []string) string {
	if len(machines) == 1 {
		return "Machine " + machines[0] + " still finishes or rolls back."
	}
	return "Machines " + some(machines, len(machines), namesShown) + " still finish or roll back."
}
