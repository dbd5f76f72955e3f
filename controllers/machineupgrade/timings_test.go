package machineupgrade

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// at has nanoseconds, which the API server does not keep.
func at(seconds int) time.Time { return time.Unix(1e9+int64(seconds), 123456789) }

func step(name string, from, to int) job.Step {
	return job.Step{Name: name, StartedAt: at(from), FinishedAt: at(to)}
}

type timed struct{ inplacev1.MachineUpgrade }

func (m *timed) enters(phase inplacev1.MachineUpgradePhase, second int) {
	m.Status.Phase = phase
	timePhase(&m.MachineUpgrade, at(second))
}

func (m *timed) hears(steps ...job.Step) { timeSteps(&m.Status, steps) }

func (m *timed) lines() (lines []string) {
	for _, timing := range m.Status.Timings {
		line := fmt.Sprintf("%s/%s", timing.Phase, timing.Step)
		if timing.Duration != nil {
			line += " " + timing.Duration.Duration.String()
		}
		lines = append(lines, line)
	}
	return lines
}

func TestEachPhaseIsFollowedByItsSteps(t *testing.T) {
	g, m := NewWithT(t), &timed{}
	m.enters(inplacev1.MachineUpgradeUpgrading, 0)
	m.hears(step("Backup", 100, 101), job.Step{Name: "Verify", StartedAt: at(101)})
	g.Expect(m.lines()).To(HaveExactElements("Upgrading/", "Upgrading/Backup 1s", "Upgrading/Verify"))

	m.hears(step("Backup", 100, 101), step("Verify", 101, 105))
	m.enters(inplacev1.MachineUpgradeCleaningUp, 6)
	m.hears(step("Remove", 106, 107))
	m.enters(inplacev1.MachineUpgradeSucceeded, 8)
	g.Expect(m.lines()).To(HaveExactElements("Upgrading/ 6s", "Upgrading/Backup 1s", "Upgrading/Verify 4s", "CleaningUp/ 2s", "CleaningUp/Remove 1s"))

	var stored inplacev1.MachineUpgradeStatus
	data, err := json.Marshal(m.Status)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(data, &stored)).To(Succeed())
	g.Expect(equality.Semantic.DeepEqual(stored, m.Status)).To(BeTrue(), "the timings change by being stored")
}

func TestARetryReplacesThePhasesSteps(t *testing.T) {
	m := &timed{}
	m.enters(inplacev1.MachineUpgradeStaging, 0)
	m.hears(step("Download", 0, 1), step("Pull", 1, 2))
	m.hears(step("Download", 10, 13))
	NewWithT(t).Expect(m.lines()).To(HaveExactElements("Staging/", "Staging/Download 3s"))
}

func TestNoJournalMakesATimingThatCannotBeStored(t *testing.T) {
	m := &timed{}
	m.enters(inplacev1.MachineUpgradeUpgrading, 0)
	m.hears(step("", 0, 1), step("\x1b[2J", 0, 1), job.Step{Name: "Never"}, step("Far", 1e12, 1e12), step("ClockSetBack", 5, 1))
	NewWithT(t).Expect(m.lines()).To(HaveExactElements("Upgrading/", "Upgrading/ClockSetBack 0s"))
}

func TestOldStepsGoFirstAndThenOldPhases(t *testing.T) {
	g, m := NewWithT(t), &timed{}
	m.enters(inplacev1.MachineUpgradeStaging, 0)
	m.hears(step("Download", 0, 1))
	m.enters(inplacev1.MachineUpgradeUpgrading, 1)
	m.hears(append(slices.Repeat([]job.Step{step("Again", 1, 2)}, 2*maxTimings), step("Last", 2, 3))...)
	g.Expect(m.lines()).To(HaveLen(maxTimings))
	g.Expect(m.lines()[:3]).To(HaveExactElements("Staging/ 1s", "Upgrading/", "Upgrading/Again 1s"))
	g.Expect(m.lines()[maxTimings-1]).To(Equal("Upgrading/Last 1s"))

	for i := range maxTimings {
		m.enters(inplacev1.MachineUpgradeChecking, 10+i)
	}
	g.Expect(m.lines()).To(HaveLen(maxTimings))
	g.Expect(m.lines()).To(HaveEach(HavePrefix("Checking/")))
}
