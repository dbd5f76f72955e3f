package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HookLabel is on a hook's Job and its pods, and holds the name of that Job.
const HookLabel = "inplace.cluster.x-k8s.io/hook"

// ExecutionAnnotation names, on a HookRun, the agent's job or, as namespace/name, the Job that runs it.
const ExecutionAnnotation = "inplace.cluster.x-k8s.io/execution"

// HookRun is one hook at one point of a ClusterUpgrade, and afterwards the record of it. Only the manager writes
// it. Deleting one that has failed makes the manager run that hook again.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Hook",type=string,JSONPath=`.spec.hook`
// +kubebuilder:printcolumn:name="Point",type=string,JSONPath=`.spec.point`
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=`.spec.machineName`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].message`,priority=1
type HookRun struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is which hook to run, and for what.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the spec cannot be changed"
	Spec HookRunSpec `json:"spec"`

	// status is what was last observed.
	// +optional
	Status HookRunStatus `json:"status,omitempty,omitzero"`
}

// HookRunSpec is which hook to run, and for what.
type HookRunSpec struct {
	// clusterName names the Cluster.
	// +required
	ClusterName string `json:"clusterName"`
	// upgradeName names the ClusterUpgrade, and its PinnedPolicy.
	// +required
	UpgradeName string `json:"upgradeName"`
	// hook names one of that PinnedPolicy's hooks.
	// +required
	Hook string `json:"hook"`
	// point is the hook's.
	// +required
	Point HookPoint `json:"point"`

	// pool is that of the hop or machine, as Kind/name.
	// +optional
	Pool string `json:"pool,omitempty"`
	// role is that pool's: ControlPlane or Worker.
	// +optional
	Role string `json:"role,omitempty"`
	// machineName names the Machine of a machine's hook.
	// +optional
	MachineName string `json:"machineName,omitempty"`

	// from is the version before the upgrade, the hop or the machine's turn.
	// +optional
	From string `json:"from,omitempty"`
	// to is the version after it.
	// +required
	To string `json:"to"`

	// runsOn names the Machine on whose node a script runs.
	// +optional
	RunsOn string `json:"runsOn,omitempty"`
}

// HookRunPhase is how far a HookRun has come.
type HookRunPhase string

// The phases of a HookRun. It ends in one of the last two.
const (
	HookRunRunning   HookRunPhase = "Running"
	HookRunSucceeded HookRunPhase = "Succeeded"
	HookRunFailed    HookRunPhase = "Failed"
)

// HookRunStatus is what was last observed.
type HookRunStatus struct {
	// conditions are Succeeded and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// phase is Running, Succeeded or Failed.
	// +optional
	Phase HookRunPhase `json:"phase,omitempty"`

	// startedAt is when a Job's timeout began. That of a script is counted on its node.
	// +optional
	StartedAt metav1.Time `json:"startedAt,omitempty,omitzero"`

	// finishedAt is when it succeeded or failed.
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitempty,omitzero"`

	// output is the end of what the hook has printed.
	// +optional
	// +listType=atomic
	Output []string `json:"output,omitempty"`
}

// GetConditions returns the conditions.
func (r *HookRun) GetConditions() []metav1.Condition { return r.Status.Conditions }

// SetConditions replaces the conditions.
func (r *HookRun) SetConditions(conditions []metav1.Condition) { r.Status.Conditions = conditions }

// HookRunList is a list of HookRuns.
//
// +kubebuilder:object:root=true
type HookRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HookRun `json:"items"`
}
