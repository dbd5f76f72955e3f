package savedstatus

import (
	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

const maxClusterBytes = 32 << 10

// SaveCluster copies the status of a finished ClusterUpgrade. Of an unfinished one it copies what cannot be
// observed again.
func SaveCluster(upgrade *inplacev1.ClusterUpgrade) {
	status := upgrade.Status.DeepCopy()
	if status.FinishedAt.IsZero() {
		status = &inplacev1.ClusterUpgradeStatus{Version: status.Version, Progress: status.Progress, Hops: status.Hops, StartedAt: status.StartedAt}
	}
	for i := range status.Hops {
		status.Hops[i].Machines = nil // Only a dry run names them, and they would push out its findings.
	}
	status.ObservedGeneration = 0
	atGeneration(status.Conditions, 0)
	save(upgrade, status, maxClusterBytes, func() bool { return halve(&status.Findings) || halve(&status.Hops) })
}

// RestoreCluster puts back a status that is missing, or that lacks an end which the copy has, as when a move is
// repeated over what an earlier one has left. It reports whether it did.
func RestoreCluster(upgrade *inplacev1.ClusterUpgrade) bool {
	if !upgrade.Status.FinishedAt.IsZero() {
		return false
	}
	missing := upgrade.Status.Phase == ""
	switch saved, found := load[inplacev1.ClusterUpgradeStatus](upgrade); {
	case found == readable && (missing || !saved.FinishedAt.IsZero()):
		upgrade.Status = saved
		atGeneration(upgrade.Status.Conditions, upgrade.Generation)
	case found == unreadable && missing:
		lost("Request the version again if the Cluster still needs it.").SetConditions(upgrade)
		upgrade.Status.Phase, upgrade.Status.Message = inplacev1.ClusterUpgradeCancelled, outcome.Of(upgrade).Message
		upgrade.Status.FinishedAt = upgrade.CreationTimestamp
	default:
		return false
	}
	upgrade.Status.ObservedGeneration = upgrade.Generation
	return true
}
