package machineupgrade

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

func TestARoundOfADrainEndsAs(t *testing.T) {
	began := time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)
	const awaited = "Pod apps/db: cannot be evicted."
	deleting := inplacev1.DrainOptions{Timeout: &metav1.Duration{Duration: time.Minute}, OnTimeout: inplacev1.DrainTimeoutDelete}

	for name, c := range map[string]struct {
		options  inplacev1.DrainOptions
		progress workload.DrainProgress
		after    time.Duration

		phase         inplacev1.MachineUpgradePhase
		says, warning string
	}{
		"drained, however late":  {after: time.Hour, phase: inplacev1.MachineUpgradeDrained},
		"drained with pods left": {progress: workload.DrainProgress{Left: "Pod apps/db: kept."}, phase: inplacev1.MachineUpgradeDrained, warning: "PodsLeftOnNode"},
		"just begun":             {progress: workload.DrainProgress{Awaited: awaited}, phase: inplacev1.MachineUpgradeDraining, says: "being made ready"},
		"waiting": {
			progress: workload.DrainProgress{Awaited: awaited}, after: 10*time.Minute - time.Second,
			phase: inplacev1.MachineUpgradeDraining, says: "^Machine/w1: being drained. " + awaited + " The drain fails at 2026-03-01T02:10:00Z.$",
		},
		"failed": {
			progress: workload.DrainProgress{Awaited: awaited}, after: 10 * time.Minute,
			phase: inplacev1.MachineUpgradeFailed, says: awaited + " The node was not changed.* delete MachineUpgrade/w1-abc .*--reload-policy",
		},
		"waiting to delete": {
			options: deleting, progress: workload.DrainProgress{Awaited: awaited}, after: usualDrain,
			phase: inplacev1.MachineUpgradeDraining, says: "is deleted at 2026-03-01T02:01:00Z",
		},
		"waiting for a pod that is never deleted": {
			options: deleting, progress: workload.DrainProgress{Awaited: awaited, Blocked: true}, phase: inplacev1.MachineUpgradeDraining, says: "fails at",
		},
		"deleting": {
			options: deleting, progress: workload.DrainProgress{Awaited: awaited, Deleting: true, Deleted: "Pod apps/db"}, after: time.Minute,
			phase: inplacev1.MachineUpgradeDraining, warning: "PodsDeleted",
		},
		"failed after deleting": {options: deleting, progress: workload.DrainProgress{Awaited: awaited}, after: 5 * time.Minute, phase: inplacev1.MachineUpgradeFailed},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			s := &scope{machine: &clusterv1.Machine{}, upgrade: &inplacev1.MachineUpgrade{
				ObjectMeta: metav1.ObjectMeta{Name: "w1-abc"},
				Spec:       inplacev1.MachineUpgradeSpec{MachineName: "w1", DrainOptions: c.options},
				Status:     inplacev1.MachineUpgradeStatus{Phase: inplacev1.MachineUpgradeDraining, PhaseSince: metav1.NewTime(began)},
			}}
			result := s.afterDraining(c.progress, began.Add(c.after))
			g.Expect(s.upgrade.Status.Phase).To(Equal(c.phase))
			g.Expect(result.Stalled && result.Reason == "DrainBlocked").To(Equal(c.phase == inplacev1.MachineUpgradeFailed))
			g.Expect(result.Message).To(MatchRegexp(c.says))
			g.Expect(result.LookAgain).To(BeNumerically(">", 0))
			var warning string
			for _, found := range s.upgrade.Status.Warnings {
				warning += found.Check
			}
			g.Expect(warning).To(Equal(c.warning))
		})
	}
}
