package savedstatus

import (
	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
)

// maxHookBytes is small because each Machine may have several HookRuns for each ClusterUpgrade.
const maxHookBytes = 6 << 10

// SaveHook copies the status of a HookRun that has ended.
func SaveHook(run *inplacev1.HookRun) {
	status := run.Status.DeepCopy()
	atGeneration(status.Conditions, 0)
	save(run, status, maxHookBytes, func() bool { return halveLog(&status.Output) })
}

// RestoreHook puts back an end that the status lacks, and reports whether it did. The copy is written first, so the
// status may still show the hook running.
func RestoreHook(run *inplacev1.HookRun) bool {
	if hookruns.Ended(run) {
		return false
	}
	switch saved, found := load[inplacev1.HookRunStatus](run); {
	case found == absent:
		return false
	case found == readable && hookruns.Ended(&inplacev1.HookRun{Status: saved}):
		run.Status = saved
		atGeneration(run.Status.Conditions, run.Generation)
	default:
		end := lost("Delete HookRun/" + run.Name + " to run the hook again.")
		end.Stalled = true
		end.SetConditions(run)
		run.Status.Phase, run.Status.FinishedAt = inplacev1.HookRunFailed, run.CreationTimestamp
	}
	return true
}
