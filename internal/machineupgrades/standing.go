package machineupgrades

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
)

// Verified reports whether the machine is upgraded and in service. It may still be cleaning up.
func Verified(m *inplacev1.MachineUpgrade) bool {
	return in(m, inplacev1.MachineUpgradeCleaningUp, inplacev1.MachineUpgradeSucceeded)
}

// Ended reports whether the MachineUpgrade is in one of its last phases.
func Ended(m *inplacev1.MachineUpgrade) bool {
	return in(m, inplacev1.MachineUpgradeSucceeded, inplacev1.MachineUpgradeFailed, inplacev1.MachineUpgradeCancelled)
}

// Committed reports whether the upgrade job has been started, so that it can no longer be stopped.
func Committed(m *inplacev1.MachineUpgrade) bool {
	return in(m, inplacev1.MachineUpgradeUpgrading, inplacev1.MachineUpgradeVerifying)
}

// InFlight reports whether the machine is out of service, or has been told to leave it.
func InFlight(m *inplacev1.MachineUpgrade) bool {
	return Committed(m) || ((m.Spec.Goal == inplacev1.GoalDrain || m.Spec.Goal == inplacev1.GoalUpgrade) && !Ended(m) && !Verified(m))
}

// Marks reports whether the MachineUpgrade may have marks on its Machine. Those of a verified one are of its next turn.
func Marks(m *inplacev1.MachineUpgrade) bool { return finalizer.On(m) && !Verified(m) }

// AtRest reports whether the MachineUpgrade will do nothing more and has no mark left.
func AtRest(m *inplacev1.MachineUpgrade) bool { return Ended(m) && !finalizer.On(m) }

// FromHook reports whether Cluster API's UpdateMachine hook asked for the MachineUpgrade, and not a ClusterUpgrade.
func FromHook(m *inplacev1.MachineUpgrade) bool {
	owner := metav1.GetControllerOfNoCopy(m)
	return owner != nil && owner.Kind == "Machine"
}

func in(m *inplacev1.MachineUpgrade, phases ...inplacev1.MachineUpgradePhase) bool {
	return slices.Contains(phases, m.Status.Phase)
}
