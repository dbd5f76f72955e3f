package metrics

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

func timing(phase inplacev1.MachineUpgradePhase, step string, start, duration time.Duration) inplacev1.Timing {
	timing := inplacev1.Timing{Phase: phase, Step: step, StartedAt: metav1.NewMicroTime(noon.Add(start))}
	if duration != 0 {
		timing.Duration = &metav1.Duration{Duration: duration}
	}
	return timing
}

func timed(timings ...inplacev1.Timing) func(*inplacev1.MachineUpgrade) {
	return func(m *inplacev1.MachineUpgrade) { m.Status.Timings = timings }
}

func TestRollbackCountsOnceFromZero(t *testing.T) {
	r := newRig(t, "", newCluster("a"))
	r.Expect(r.scrape("rollbacks")).To(HaveKeyWithValue("machine_upgrade_rollbacks_total Unhealthy Worker", 0.0))

	// The journal tells of the rollback before it has ended, and so before the reason is known.
	m := r.change(newTurn("a", inplacev1.MachineUpgradeUpgrading), func(m *inplacev1.MachineUpgrade) { m.Status.RolledBack = true })
	m = r.change(m, fails("Unhealthy", true))
	m = r.change(m, savedstatus.SaveMachine)
	r.machineEvents(t.Context()).OnUpdate(m, m)
	r.machineEvents(t.Context()).OnDelete(m)

	r.Expect(r.nonZero("")).To(Equal(series{
		"machine_upgrade_failures_total Unhealthy Worker":          1,
		"machine_upgrade_rollbacks_total Unhealthy Worker":         1,
		"cluster_last_rollback_timestamp_seconds a edge Unhealthy": unix(noon),
	}))
}

func TestRestartAndMoveCountNothingAndRecallTheRollback(t *testing.T) {
	ended := newTurn("a", inplacev1.MachineUpgradeUpgrading)
	fails("KubeadmFailed", true)(ended)
	timed(timing(inplacev1.MachineUpgradeUpgrading, "", 0, time.Minute))(ended)
	savedstatus.SaveMachine(ended)
	recalled := series{"cluster_last_rollback_timestamp_seconds a edge KubeadmFailed": unix(ended.Status.PhaseSince.Time)}

	restarted := newRig(t, "", newCluster("a"), ended.DeepCopy())
	restarted.Expect(restarted.nonZero("_total")).To(BeEmpty())
	restarted.Expect(restarted.nonZero("_seconds")).To(Equal(recalled))

	destination := newRig(t, "", newCluster("a"))
	ended.Status = inplacev1.MachineUpgradeStatus{}
	destination.change(ended, func(m *inplacev1.MachineUpgrade) { destination.Expect(savedstatus.RestoreMachine(m)).To(BeTrue()) })
	destination.Expect(destination.nonZero("")).To(Equal(recalled))
}

func TestRollbacksAtTheConsoleAreNoFurtherFailures(t *testing.T) {
	r := newRig(t, "", newCluster("a"))
	r.change(r.change(newTurn("a", inplacev1.MachineUpgradeUpgrading), fails("KubeadmFailed", false)), fails("RolledBack", true))

	m := r.change(newTurn("a", inplacev1.MachineUpgradeCleaningUp), func(m *inplacev1.MachineUpgrade) {
		m.Spec.ControlPlane, m.Status.Phase = true, inplacev1.MachineUpgradeSucceeded
	})
	r.change(m, func(m *inplacev1.MachineUpgrade) { m.Status.Warnings = []inplacev1.Finding{{Check: "RolledBack"}} })

	r.Expect(r.nonZero("_total")).To(Equal(series{
		"machine_upgrade_failures_total KubeadmFailed Worker":     1,
		"machine_upgrade_rollbacks_total RolledBack Worker":       1,
		"machine_upgrade_successes_total ControlPlane":            1,
		"machine_upgrade_rollbacks_total RolledBack ControlPlane": 1,
	}))
}

func TestEachAttemptOfAStepIsTimedOnce(t *testing.T) {
	const staging = inplacev1.MachineUpgradeStaging
	r, m := newRig(t, "", newCluster("a")), newTurn("a", staging)
	phase, first, second := timing(staging, "", 0, 0), timing(staging, "Download", 0, 3*time.Second), timing(staging, "Download", time.Minute, 4*time.Second)
	for _, timings := range [][]inplacev1.Timing{
		{phase, timing(staging, "Download", 0, 0)},
		{phase, first},
		{phase, first, timing(staging, "PullImages", 0, 0)},
		{phase, second},
		{timing(staging, "", 0, 70*time.Second), second, timing(staging, "Observe", 0, 50*365*24*time.Hour), timing(inplacev1.MachineUpgradeStaged, "", 0, time.Hour)},
	} {
		m = r.change(m, timed(timings...))
	}
	r.Expect(r.nonZero("")).To(Equal(series{
		"machine_upgrade_step_duration_seconds Worker Download count": 2, "machine_upgrade_step_duration_seconds Worker Download sum": 7,
		"machine_upgrade_phase_duration_seconds Staging Worker count": 1, "machine_upgrade_phase_duration_seconds Staging Worker sum": 70,
	}))
}

func TestANodeCannotAddSeries(t *testing.T) {
	r := newRig(t, "", newCluster("a"))
	before := len(r.scrape("machine_upgrade_"))
	for i := range 100 {
		m := r.change(newTurn("a", inplacev1.MachineUpgradeUpgrading), timed(timing(inplacev1.MachineUpgradeUpgrading, fmt.Sprint("Step", i), 0, time.Second)))
		r.change(m, fails(fmt.Sprint("Reason", i), true))
	}
	r.Expect(r.scrape("machine_upgrade_")).To(And(HaveLen(before),
		HaveKeyWithValue("machine_upgrade_rollbacks_total Other Worker", 100.0), HaveKeyWithValue("machine_upgrade_step_duration_seconds Worker Other count", 100.0)))
	r.Expect(r.scrape("last_rollback")).To(HaveLen(1))
}

func TestDryRunsAreNotCounted(t *testing.T) {
	m, upgrade := newTurn("a", inplacev1.MachineUpgradeStaging), newUpgrade("dry", "a", inplacev1.ClusterUpgradeStaging)
	m.Spec.DryRun, upgrade.Spec.DryRun = true, true
	r := newRig(t, "", newCluster("a"), m, stalled(upgrade, "DiskSpace", noon))
	r.change(m, fails("DiskSpace", false))
	r.Expect(r.nonZero("")).To(BeEmpty())
}
