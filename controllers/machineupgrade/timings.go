package machineupgrade

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maxTimings is the CRD's bound.
const maxTimings = 64

// timePhase ends the timing of the phase that the MachineUpgrade has left, and begins that of its new one.
func timePhase(upgrade *inplacev1.MachineUpgrade, now time.Time) {
	status, now := &upgrade.Status, now.Truncate(time.Microsecond)
	for i := range status.Timings {
		if timing := &status.Timings[i]; timing.Step == "" && timing.Duration == nil {
			timing.Duration = between(timing.StartedAt.Time, now)
		}
	}
	if !machineupgrades.Ended(upgrade) {
		status.Timings = bounded(append(status.Timings, inplacev1.Timing{Phase: status.Phase, StartedAt: metav1.NewMicroTime(now)}))
	}
}

// timeSteps makes the steps those of the current phase. They take the place of an earlier attempt's.
func timeSteps(status *inplacev1.MachineUpgradeStatus, steps []job.Step) {
	timings := status.Timings
	for len(timings) > 0 && timings[len(timings)-1].Step != "" {
		timings = timings[:len(timings)-1]
	}
	for _, step := range steps {
		// What the API server would refuse must not keep the rest of the status from being written.
		if year := step.StartedAt.UTC().Year(); !isName(step.Name) || year <= 1 || year > 9999 {
			continue
		}
		timing := inplacev1.Timing{Phase: status.Phase, Step: step.Name, StartedAt: metav1.NewMicroTime(step.StartedAt.Truncate(time.Microsecond))}
		if !step.FinishedAt.IsZero() {
			timing.Duration = between(step.StartedAt, step.FinishedAt)
		}
		timings = append(timings, timing)
	}
	status.Timings = bounded(timings)
}

// between is never negative, though a clock may be set back.
func between(start, end time.Time) *metav1.Duration {
	return &metav1.Duration{Duration: max(end.Sub(start), 0).Truncate(time.Microsecond)}
}

// bounded drops the oldest steps and, if that is not enough, the oldest phases.
func bounded(timings []inplacev1.Timing) []inplacev1.Timing {
	excess := len(timings) - maxTimings
	timings = slices.DeleteFunc(timings, func(timing inplacev1.Timing) bool {
		if excess <= 0 || timing.Step == "" {
			return false
		}
		excess--
		return true
	})
	return timings[max(excess, 0):]
}
