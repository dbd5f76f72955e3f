package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterUpgrade is a request to upgrade a Cluster in place, and afterwards the record of it.
// Deleting an unfinished one cancels it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !(has(oldSelf.status.startedAt) || has(oldSelf.status.finishedAt)) || self.spec.version == oldSelf.spec.version",message="spec.version is fixed once nodes are being changed or the upgrade has ended; create another ClusterUpgrade"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.startedAt) || (has(self.spec.infrastructureTemplates) ? has(oldSelf.spec.infrastructureTemplates) && self.spec.infrastructureTemplates == oldSelf.spec.infrastructureTemplates : !has(oldSelf.spec.infrastructureTemplates))",message="spec.infrastructureTemplates is fixed once nodes are being changed; swap templates afterwards, with another ClusterUpgrade to the same version"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.startedAt) || ((has(self.spec.via) ? has(oldSelf.spec.via) && self.spec.via == oldSelf.spec.via : !has(oldSelf.spec.via)) && (has(self.spec.pools) ? has(oldSelf.spec.pools) && self.spec.pools == oldSelf.spec.pools : !has(oldSelf.spec.pools)))",message="spec.via and spec.pools are fixed once nodes are being changed; cancel, and create another ClusterUpgrade"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Machines",type=string,JSONPath=`.status.progress`
// +kubebuilder:printcolumn:name="Expected",type=string,JSONPath=`.status.expectedAt`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type ClusterUpgrade struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the request.
	// +required
	Spec ClusterUpgradeSpec `json:"spec"`

	// status is what was last observed.
	// +optional
	Status ClusterUpgradeStatus `json:"status,omitempty,omitzero"`
}

// ClusterUpgradeSpec is the request.
//
// +kubebuilder:validation:XValidation:rule="!has(self.abandon) || self.abandon == self.clusterName",message="to confirm, abandon must be the name of the Cluster"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.abandon) || has(self.abandon)",message="abandon cannot be taken back"
// +kubebuilder:validation:XValidation:rule="(has(self.dryRun) && self.dryRun) == (has(oldSelf.dryRun) && oldSelf.dryRun)",message="dryRun cannot be changed; create another ClusterUpgrade"
// +kubebuilder:validation:XValidation:rule="has(self.only) ? has(oldSelf.only) && self.only == oldSelf.only : !has(oldSelf.only)",message="only cannot be changed; create another ClusterUpgrade"
// +kubebuilder:validation:XValidation:rule="!has(self.only) || !(has(self.via) || has(self.infrastructureTemplates))",message="only takes neither via nor infrastructureTemplates"
// +kubebuilder:validation:XValidation:rule="!has(self.only) || self.only != 'Certificates' || !has(self.pools)",message="certificates are those of the control plane, so only: Certificates takes no pools"
type ClusterUpgradeSpec struct {
	// clusterName names a Cluster in the same namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterName cannot be changed"
	ClusterName string `json:"clusterName"`

	// version is the Kubernetes version to upgrade to, such as v1.34.3, at most 10 minors ahead.
	// A minor alone, such as v1.34, means its newest known patch.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version"`

	// via are the versions at which the control plane stops on its way, at most one for each minor. Any other minor
	// gets its newest known patch.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:items:MaxLength=256
	Via []string `json:"via,omitempty"`

	// pools limits the upgrade to these pools, each by its name or as Kind/name. The default is all of them.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=317
	Pools []string `json:"pools,omitempty"`

	// skip names worker Machines that keep their version, and need not be healthy.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	Skip []string `json:"skip,omitempty"`

	// only limits the request to Certificates or to Software. It then changes no Kubernetes version, so its pools
	// must have the version already.
	// +optional
	Only Scope `json:"only,omitempty"`

	// approved lets machines start that the policy's approval makes wait. An entry is a Machine, a pool, a hop
	// as <pool>@<version>, or a version for every hop to it. A pool is its name or Kind/name.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=446
	Approved []string `json:"approved,omitempty"`

	// suspend lets the machines in flight finish, and starts nothing more until it is unset. Inside a hop of the
	// control plane, the Cluster stays held meanwhile.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// ignoreWindows lets an urgent upgrade go ahead outside the policy's windows.
	// +optional
	IgnoreWindows bool `json:"ignoreWindows,omitempty"`

	// dryRun plans the upgrade, runs every check, on the nodes too, and ends with the result in the status.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`

	// policyName names an UpgradePolicy in this namespace or the manager's. By default, the one that selects
	// the Cluster is used, if there is one.
	// +optional
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=253
	PolicyName string `json:"policyName,omitempty"`

	// infrastructureTemplates gives pools the template with the new machine image, along with the new version and
	// without a rollout. A key is a pool's name, or Kind/name. The template must be of the kind that the pool has.
	// +optional
	// +kubebuilder:validation:MaxProperties=1000
	InfrastructureTemplates map[string]TemplateName `json:"infrastructureTemplates,omitempty"`

	// allowDowngrade lets version be an earlier patch of the minor that the Cluster runs.
	// +optional
	AllowDowngrade bool `json:"allowDowngrade,omitempty"`

	// ignoreChecks turns the findings of these checks into warnings.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	IgnoreChecks []IgnorableCheck `json:"ignoreChecks,omitempty"`

	// rule is the update rule that has made this request. The manager sets it.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="rule cannot be changed"
	Rule *AppliedRule `json:"rule,omitempty"`

	// abandon gives the upgrade up where it stands, if it is set to the name of the Cluster. Inside the control plane's
	// hop, Cluster API then REPLACES the control-plane Machines that were not upgraded. Anywhere else it cancels.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Abandon string `json:"abandon,omitempty"`
}

// TemplateName is the name of an infrastructure machine template in the Cluster's namespace, or Kind/name.
//
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]+/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type TemplateName string

// IgnorableCheck is a check that may be overridden.
//
// +kubebuilder:validation:Enum=LocalChanges;KubeletSettings;KubeadmSettings;RemovedSettings;RemovedAPIs;DiskSpace
type IgnorableCheck string

const (
	// LocalChangesCheck finds settings that were changed by hand on a node, and that kubeadm would overwrite.
	LocalChangesCheck IgnorableCheck = "LocalChanges"
	// KubeletSettingsCheck finds the flags and the configuration of a node's kubelet that a new kubelet rejects.
	KubeletSettingsCheck IgnorableCheck = "KubeletSettings"
	// KubeadmSettingsCheck finds what a new kubeadm rejects in the cluster's configuration.
	KubeadmSettingsCheck IgnorableCheck = "KubeadmSettings"
	// RemovedSettingsCheck finds the flags, feature gates and admission plugins that a new control plane lacks.
	RemovedSettingsCheck IgnorableCheck = "RemovedSettings"
	// RemovedAPIsCheck finds the APIs that are still being called, and that a new API server no longer serves.
	RemovedAPIsCheck IgnorableCheck = "RemovedAPIs"
	// DiskSpaceCheck finds a node with less free space than the upgrade is expected to need.
	DiskSpaceCheck IgnorableCheck = "DiskSpace"
)

// ClusterUpgradePhase sums up a ClusterUpgrade for people. Programs should read the conditions.
type ClusterUpgradePhase string

// The phases of a ClusterUpgrade.
const (
	ClusterUpgradeWaiting     ClusterUpgradePhase = "Waiting"
	ClusterUpgradeStaging     ClusterUpgradePhase = "Staging"
	ClusterUpgradeUpgrading   ClusterUpgradePhase = "Upgrading"
	ClusterUpgradeHandingBack ClusterUpgradePhase = "HandingBack"
	ClusterUpgradeSuspended   ClusterUpgradePhase = "Suspended"
	ClusterUpgradeStalled     ClusterUpgradePhase = "Stalled"
	ClusterUpgradeSucceeded   ClusterUpgradePhase = "Succeeded"
	ClusterUpgradeCancelled   ClusterUpgradePhase = "Cancelled"

	// ClusterUpgradePlanned ends a dry run. Its condition is Succeeded if no finding blocks, and Stalled otherwise.
	ClusterUpgradePlanned ClusterUpgradePhase = "Planned"
)

// ClusterUpgradeStatus is what was last observed.
type ClusterUpgradeStatus struct {
	// conditions are Succeeded and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase is Waiting, Staging, Upgrading, HandingBack, Suspended, Stalled, Succeeded or Cancelled. A dry run ends as Planned.
	// +optional
	Phase ClusterUpgradePhase `json:"phase,omitempty"`

	// message says in one line what is being done or waited for.
	// +optional
	Message string `json:"message,omitempty"`

	// version is the full version that spec.version stands for.
	// +optional
	Version string `json:"version,omitempty"`

	// progress is the number of Machines upgraded, out of those that need it, such as "2/5". A Machine counts once
	// for each of its hops.
	// +optional
	Progress string `json:"progress,omitempty"`

	// hops is the plan, in order.
	// +optional
	// +listType=atomic
	Hops []Hop `json:"hops,omitempty"`

	// findings are what blocks the upgrade or deserves attention, the gravest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Findings []Finding `json:"findings,omitempty"`

	// estimate is how long the upgrade would take if nothing got in its way. Only a dry run has it.
	// +optional
	Estimate *metav1.Duration `json:"estimate,omitempty"`

	// startedAt is when every check had passed and changes began.
	// +optional
	StartedAt metav1.Time `json:"startedAt,omitempty,omitzero"`

	// expectedAt estimates when the upgrade will have succeeded, from the timings of its machines so far. It changes
	// only with progress, and is absent while the upgrade waits, is stalled or is being cancelled, and after its end.
	// +optional
	ExpectedAt metav1.Time `json:"expectedAt,omitempty,omitzero"`

	// nextWindowAt is when the policy's next window opens. It is there while all are closed.
	// +optional
	NextWindowAt metav1.Time `json:"nextWindowAt,omitempty,omitzero"`

	// finishedAt is when the upgrade succeeded or was cancelled, or the dry run ended.
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitempty,omitzero"`
}

// Hop is one pool going from one version to the next.
type Hop struct {
	// pool is the pool as Kind/name.
	// +required
	Pool string `json:"pool"`
	// role is ControlPlane or Worker.
	// +optional
	Role string `json:"role,omitempty"`
	// from is the oldest version that the pool ran or declared.
	// +required
	From string `json:"from"`
	// to is the version at which the pool is handed back.
	// +required
	To string `json:"to"`
	// remaining is the number of the pool's Machines that the hop has yet to upgrade.
	// +required
	Remaining int32 `json:"remaining"`
	// handedBack is true once Cluster API has accepted the pool at that version.
	// +optional
	HandedBack bool `json:"handedBack,omitempty"`

	// machines are those that the hop would upgrade, in order. Only a dry run has this and the following fields, and
	// over all its hops it names at most 10,000.
	// +optional
	// +listType=atomic
	Machines []string `json:"machines,omitempty"`
	// drains is how many of them would be drained.
	// +optional
	Drains int32 `json:"drains,omitempty"`
	// components are the programs, packages and certificates that the hop would change.
	// +optional
	// +listType=atomic
	Components []Component `json:"components,omitempty"`
}

// Component is a program whose version a hop changes.
type Component struct {
	// name is that of its binary or image, such as kubelet or etcd.
	// +required
	Name string `json:"name"`
	// from is its version before the hop.
	// +required
	From string `json:"from"`
	// to is its version after the hop.
	// +required
	To string `json:"to"`
	// pointOfNoReturn is true if its data cannot be used by the old version afterwards, as when etcd changes minor.
	// +optional
	PointOfNoReturn bool `json:"pointOfNoReturn,omitempty"`
}

// Finding is something that a check found.
type Finding struct {
	// severity is Error (a person must act), Wait (it may pass by itself) or Warning (it blocks nothing).
	// +required
	Severity string `json:"severity"`
	// check names the check. It is also the reason of the conditions while this is the first finding that blocks.
	// +required
	Check string `json:"check"`
	// object is what the finding is about, as Kind/name.
	// +required
	Object string `json:"object"`
	// message gives the cause and what to do.
	// +required
	Message string `json:"message"`
}

// GetConditions returns the conditions.
func (u *ClusterUpgrade) GetConditions() []metav1.Condition { return u.Status.Conditions }

// SetConditions replaces the conditions.
func (u *ClusterUpgrade) SetConditions(conditions []metav1.Condition) {
	u.Status.Conditions = conditions
}

// ClusterUpgradeList is a list of ClusterUpgrades.
//
// +kubebuilder:object:root=true
type ClusterUpgradeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterUpgrade `json:"items"`
}
