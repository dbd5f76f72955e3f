package v1alpha1

// The conditions of ClusterUpgrades, MachineUpgrades and HookRuns.
const (
	// SucceededCondition is true once the new version was observed and every temporary mark is gone. Until
	// then its reason and message say what is being done or waited for.
	SucceededCondition = "Succeeded"

	// StalledCondition is true while the work cannot go on without a person. Its message names the object,
	// the cause and what to do.
	StalledCondition = "Stalled"
)
