package savedstatus

import (
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// maxMachineBytes is small because a Cluster may have 5,000 MachineUpgrades for each ClusterUpgrade.
const maxMachineBytes = 8 << 10

// SaveMachine copies the status of a MachineUpgrade that has ended, with logs only if it has failed.
func SaveMachine(upgrade *inplacev1.MachineUpgrade) {
	status := upgrade.Status.DeepCopy()
	atGeneration(status.Conditions, 0)
	status.Retries = 0 // It only tells jobs apart, as a new UID does too.
	status.Timings = slices.DeleteFunc(status.Timings, func(timing inplacev1.Timing) bool { return timing.Step != "" })
	if status.Phase != inplacev1.MachineUpgradeFailed {
		status.Log, status.ComponentLog = nil, nil
	}
	save(upgrade, status, maxMachineBytes, func() bool {
		return halveLog(&status.Log) || halve(&status.Timings) || halve(&status.Warnings) || halveLog(&status.ComponentLog) ||
			halve(&status.Chores) || halve(&status.Forecast) || halve(&status.Findings)
	})
}

// RestoreMachine puts back a status that is missing, and reports whether it did.
func RestoreMachine(upgrade *inplacev1.MachineUpgrade) bool {
	if upgrade.Status.Phase != "" {
		return false
	}
	switch saved, found := load[inplacev1.MachineUpgradeStatus](upgrade); {
	case found == absent:
		return false
	case found == readable && saved.Phase != "":
		upgrade.Status = saved
		atGeneration(upgrade.Status.Conditions, upgrade.Generation)
	default:
		end := lost("Check its node, and delete MachineUpgrade/" + upgrade.Name + " to try again.")
		end.Stalled = true
		end.SetConditions(upgrade)
		upgrade.Status.Phase, upgrade.Status.PhaseSince = inplacev1.MachineUpgradeFailed, upgrade.CreationTimestamp
	}
	return true
}
