package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MachineUpgrade is one Machine's hop in a ClusterUpgrade, or its update through Cluster API's hooks. Only the
// manager writes it. Deleting one that has failed makes the manager try that Machine again.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Step",type=string,JSONPath=`.status.step`
// +kubebuilder:printcolumn:name="Method",type=string,JSONPath=`.status.method`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].message`,priority=1
type MachineUpgrade struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what to do to one Machine.
	// +required
	Spec MachineUpgradeSpec `json:"spec"`

	// status is what was last observed.
	// +optional
	Status MachineUpgradeStatus `json:"status,omitempty,omitzero"`
}

// MachineUpgradeGoal is how far a MachineUpgrade may go.
//
// +kubebuilder:validation:Enum=Stage;Drain;Upgrade;Stop;Abandon
type MachineUpgradeGoal string

const (
	// GoalStage inspects the node and stages the version, and changes nothing that runs.
	GoalStage MachineUpgradeGoal = "Stage"
	// GoalDrain makes the node ready, and waits there: a drain may take so long that health has to be checked again.
	GoalDrain MachineUpgradeGoal = "Drain"
	// GoalUpgrade goes all the way.
	GoalUpgrade MachineUpgradeGoal = "Upgrade"
	// GoalStop lets an upgrade job that was started finish, starts nothing, and removes our marks.
	GoalStop MachineUpgradeGoal = "Stop"
	// GoalAbandon stops at once, even if an upgrade job was started and its end is not known.
	GoalAbandon MachineUpgradeGoal = "Abandon"
)

// MachineUpgradeSpec is what to do to one Machine.
type MachineUpgradeSpec struct {
	// clusterName names the Machine's Cluster.
	// +required
	ClusterName string `json:"clusterName"`
	// machineName names the Machine.
	// +required
	MachineName string `json:"machineName"`
	// nodeName names the Machine's Node.
	// +required
	NodeName string `json:"nodeName"`
	// controlPlane is true for a control-plane Machine.
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`

	// pool is the Machine's, as Kind/name.
	// +optional
	Pool string `json:"pool,omitempty"`

	// from is the oldest version that the node ran before its turn.
	// +optional
	From string `json:"from,omitempty"`
	// version is the Kubernetes version to upgrade to.
	// +required
	Version string `json:"version"`
	// artifacts is what a ReleaseCatalog says of that version.
	// +optional
	Artifacts Artifacts `json:"artifacts,omitempty,omitzero"`

	// keepsVersion is true if the node has that version already, so that only its maintenance is left.
	// +optional
	KeepsVersion bool `json:"keepsVersion,omitempty"`

	// recovery is true while the control plane has expired certificates. The workload cluster is then neither
	// written nor asked, and the agent's word counts.
	// +optional
	Recovery bool `json:"recovery,omitempty"`

	// maintenance is what the node is to have besides.
	// +optional
	Maintenance Maintenance `json:"maintenance,omitempty,omitzero"`

	// later are the versions of the Machine's later hops, in order. Staging checks the node against them too.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Later []Stop `json:"later,omitempty"`

	// ignoreChecks turns the findings of these checks into warnings.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	IgnoreChecks []IgnorableCheck `json:"ignoreChecks,omitempty"`

	// dryRun has staging run its checks, keep nothing, and not try again. It comes to Staged or to Failed.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`

	// policy is the UpgradePolicy to follow, as namespace/name. Without one the defaults apply.
	// +optional
	Policy string `json:"policy,omitempty"`

	// goal is how far to go for now.
	// +required
	Goal MachineUpgradeGoal `json:"goal"`

	// drain moves pods to other nodes before the upgrade.
	// +optional
	Drain bool `json:"drain,omitempty"`
	// drainOptions is how.
	// +optional
	DrainOptions DrainOptions `json:"drainOptions,omitempty,omitzero"`

	// kubeadm is how kubeadm is called.
	// +optional
	Kubeadm KubeadmOptions `json:"kubeadm,omitempty,omitzero"`
}

// Stop is a version on a Machine's way.
type Stop struct {
	// version is a Kubernetes version.
	// +required
	Version string `json:"version"`
	// artifacts is what a ReleaseCatalog says of that version.
	// +optional
	Artifacts Artifacts `json:"artifacts,omitempty,omitzero"`
	// containerdVersion is the one that the catalog lists with it, if any.
	// +optional
	ContainerdVersion string `json:"containerdVersion,omitempty"`
}

// KubeadmOptions is what kubeadm needs to know and cannot find out on the node.
type KubeadmOptions struct {
	// apply selects "kubeadm upgrade apply" instead of "kubeadm upgrade node".
	// +optional
	Apply bool `json:"apply,omitempty"`
	// patchesDirectory holds the kubeadm patches with which the node was initialised or joined.
	// +optional
	PatchesDirectory string `json:"patchesDirectory,omitempty"`
	// skipCoreDNS leaves CoreDNS as it is.
	// +optional
	SkipCoreDNS bool `json:"skipCoreDNS,omitempty"`
	// skipKubeProxy leaves kube-proxy as it is.
	// +optional
	SkipKubeProxy bool `json:"skipKubeProxy,omitempty"`
	// overwriteLocalChanges lets staging pass a node on which kubeadm would undo settings that were made by hand.
	// +optional
	OverwriteLocalChanges bool `json:"overwriteLocalChanges,omitempty"`
	// images are pulled while staging, besides those that kubeadm lists for a control-plane node.
	// +optional
	// +listType=atomic
	Images []string `json:"images,omitempty"`
}

// MachineUpgradePhase is how far a MachineUpgrade has come.
type MachineUpgradePhase string

// The phases of a MachineUpgrade, in order. It ends in one of the last three.
const (
	MachineUpgradeInspecting MachineUpgradePhase = "Inspecting"
	MachineUpgradeStaging    MachineUpgradePhase = "Staging"
	MachineUpgradeStaged     MachineUpgradePhase = "Staged"
	MachineUpgradeChecking   MachineUpgradePhase = "Checking"
	MachineUpgradeDraining   MachineUpgradePhase = "Draining"
	MachineUpgradeDrained    MachineUpgradePhase = "Drained"
	MachineUpgradeUpgrading  MachineUpgradePhase = "Upgrading"
	MachineUpgradeVerifying  MachineUpgradePhase = "Verifying"
	MachineUpgradeCleaningUp MachineUpgradePhase = "CleaningUp"
	MachineUpgradeSucceeded  MachineUpgradePhase = "Succeeded"
	MachineUpgradeFailed     MachineUpgradePhase = "Failed"
	MachineUpgradeCancelled  MachineUpgradePhase = "Cancelled"
)

// MachineUpgradeStatus is what was last observed.
type MachineUpgradeStatus struct {
	// conditions are Succeeded and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// phase is Inspecting, Staging, Staged, Checking, Draining, Drained, Upgrading, Verifying,
	// CleaningUp, Succeeded, Failed or Cancelled.
	// +optional
	Phase MachineUpgradePhase `json:"phase,omitempty"`

	// phaseSince is when that phase began.
	// +optional
	PhaseSince metav1.Time `json:"phaseSince,omitempty,omitzero"`

	// rebootingSince is when the node said that it would reboot. It is set until the node has returned.
	// +optional
	RebootingSince metav1.Time `json:"rebootingSince,omitempty,omitzero"`

	// step is the step that the agent is in, or failed in.
	// +optional
	Step string `json:"step,omitempty"`

	// method is the one by which a control-plane node is upgraded, once its agent has chosen.
	// +optional
	Method Method `json:"method,omitempty"`

	// timings say how long each phase took, and each of the agent's steps in it, in the order of their start.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Timings []Timing `json:"timings,omitempty"`

	// retries counts the jobs that failed and were started anew.
	// +optional
	Retries int32 `json:"retries,omitempty"`

	// nodeChanged is true once the agent has touched anything that runs.
	// +optional
	NodeChanged bool `json:"nodeChanged,omitempty"`

	// rolledBack is true once the agent has put back what it had changed, and has seen the node work again.
	// +optional
	RolledBack bool `json:"rolledBack,omitempty"`

	// holdsVirtualIP is true if the node had the address of the control plane's endpoint when it was last inspected.
	// +optional
	HoldsVirtualIP bool `json:"holdsVirtualIP,omitempty"`

	// leadsEtcd is true if the node's member led etcd when the node was last inspected.
	// +optional
	LeadsEtcd bool `json:"leadsEtcd,omitempty"`

	// warnings are what the agent found on the node that deserves attention.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Warnings []Finding `json:"warnings,omitempty"`

	// findings are all that the agent's latest checks found to block the upgrade.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Findings []Finding `json:"findings,omitempty"`

	// chores are the changes that staging has found the maintenance to call for.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Chores []Chore `json:"chores,omitempty"`

	// nothingDue is true if the node keeps its version and has no chore, so that it needs no turn.
	// +optional
	NothingDue bool `json:"nothingDue,omitempty"`

	// forecast is what kubeadm would install on a control-plane node at this hop and the later ones.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=11
	Forecast []HopForecast `json:"forecast,omitempty"`

	// log is the end of the agent's log of its latest job.
	// +optional
	// +listType=atomic
	Log []string `json:"log,omitempty"`

	// componentLog is the end of the log of the component that made the upgrade fail.
	// +optional
	// +listType=atomic
	ComponentLog []string `json:"componentLog,omitempty"`
}

// HopForecast is what one hop would change besides the programs that carry the Kubernetes version.
type HopForecast struct {
	// version is the hop's.
	// +required
	Version string `json:"version"`
	// components are etcd and coredns, where the hop changes them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Components []Component `json:"components,omitempty"`
}

// Timing is how long a phase took, or one step of it.
type Timing struct {
	// phase is the MachineUpgrade's phase.
	// +required
	Phase MachineUpgradePhase `json:"phase"`
	// step is the agent's step. Without one, the timing is that of the whole phase.
	// +optional
	Step string `json:"step,omitempty"`
	// startedAt is by the manager's clock for a phase, and by the node's for a step.
	// +required
	StartedAt metav1.MicroTime `json:"startedAt"`
	// duration is set once it has ended.
	// +optional
	Duration *metav1.Duration `json:"duration,omitempty"`
}

// GetConditions returns the conditions.
func (u *MachineUpgrade) GetConditions() []metav1.Condition { return u.Status.Conditions }

// SetConditions replaces the conditions.
func (u *MachineUpgrade) SetConditions(conditions []metav1.Condition) {
	u.Status.Conditions = conditions
}

// MachineUpgradeList is a list of MachineUpgrades.
//
// +kubebuilder:object:root=true
type MachineUpgradeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MachineUpgrade `json:"items"`
}
