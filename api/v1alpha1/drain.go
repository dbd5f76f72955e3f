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
	// DrainAuto drains for a minor, and not for a patch.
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
}
