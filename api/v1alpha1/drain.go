package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DrainPolicy is when and how a node's pods are moved away before its upgrade.
type DrainPolicy struct {
	// when is Auto, the default, Always or Never.
	// +optional
	When DrainWhen `json:"when,omitempty"`

	DrainOptions `json:",inline"`
}

// DrainWhen says which upgrades drain.
//
// +kubebuilder:validation:Enum=Auto;Always;Never
type DrainWhen string

const (
	// DrainAuto drains for a minor, a change of the runtime, packages or a reboot, and not for a patch.
	DrainAuto DrainWhen = "Auto"
	// DrainAlways drains for a patch too.
	DrainAlways DrainWhen = "Always"
	// DrainNever neither cordons nor evicts.
	DrainNever DrainWhen = "Never"
)

// DrainOptions is how a node is drained.
type DrainOptions struct {
	// timeout is how long a drain may take. The default is 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms])+$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')",message="must be a duration from 1s to 168h, such as 10m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// onTimeout is Fail, the default, or Delete, which bypasses PodDisruptionBudgets.
	// +optional
	OnTimeout DrainTimeoutAction `json:"onTimeout,omitempty"`

	// emptyDirPods is what happens to a pod with an emptyDir volume, whose data an eviction loses: Evict, the
	// default, Keep or Block.
	// +optional
	EmptyDirPods PodHandling `json:"emptyDirPods,omitempty"`

	// unmanagedPods is what happens to a pod without a controller, which nothing recreates after an eviction: Evict,
	// the default, Keep or Block.
	// +optional
	UnmanagedPods PodHandling `json:"unmanagedPods,omitempty"`
}

// DrainTimeoutAction is what happens when a drain has not ended in time.
//
// +kubebuilder:validation:Enum=Fail;Delete
type DrainTimeoutAction string

const (
	// DrainTimeoutFail fails the MachineUpgrade, and gives the node back as it was.
	DrainTimeoutFail DrainTimeoutAction = "Fail"
	// DrainTimeoutDelete deletes the pods that the drain still waits for, each with its grace period.
	DrainTimeoutDelete DrainTimeoutAction = "Delete"
)

// PodHandling is what a drain does about a pod that loses something when it is evicted.
//
// +kubebuilder:validation:Enum=Evict;Keep;Block
type PodHandling string

const (
	// PodEvict evicts it, as Cluster API does.
	PodEvict PodHandling = "Evict"
	// PodKeep leaves it running on the node through the upgrade.
	PodKeep PodHandling = "Keep"
	// PodBlock keeps the upgrade from starting, and the node from being drained, while the pod is there.
	PodBlock PodHandling = "Block"
)
