package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Before Kubernetes 1.34, CEL's estimate ignores the length of an integer or string. In a list, that makes matches,
// and even ==, too costly to be installed. So the percentage has a pattern, and the type is compared with "in".

// Pace is how fast a worker pool is upgraded.
type Pace struct {
	// maxUnavailable is how many of a pool's nodes may be out of service at once, for whatever reason: a number,
	// or a percentage of the pool, which is rounded down to no less than 1. The default is 1.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) in [string] || self >= 1",message="must be a number from 1, or a percentage from 1% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// canaries is how many machines of each hop are upgraded before any other starts. The default is none, or 1
	// if there is a soak.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=5000
	Canaries int32 `json:"canaries,omitempty"`

	// soak is how long the canaries must have been healthy before the rest start.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms])+$') && duration(self) <= duration('720h')",message="must be a duration of at most 720h, such as 10m"
	Soak *metav1.Duration `json:"soak,omitempty"`
}

// PoolPolicy sets some worker pools apart. What it leaves out is as for the other workers.
type PoolPolicy struct {
	// selector chooses pools by the labels of their MachineDeployment or MachineSet.
	// +required
	Selector metav1.LabelSelector `json:"selector"`

	Pace `json:",inline"`

	// approval is Automatic or Manual.
	// +optional
	Approval Approval `json:"approval,omitempty"`
}

// Approval is whether machines wait for a person.
//
// +kubebuilder:validation:Enum=Automatic;Manual
type Approval string

const (
	// ApprovalAutomatic waits for nobody.
	ApprovalAutomatic Approval = "Automatic"
	// ApprovalManual starts a machine only once it, its hop or its pool has been approved.
	ApprovalManual Approval = "Manual"
)

// Window is a recurring span in which machines may start.
type Window struct {
	// schedule says when the window opens, in cron's five fields: minute, hour, day of month, month, day of week.
	// +required
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *([-*?/,0-9]+ +){3}[-*?/,0-9A-Za-z]+ +[-*?/,0-9A-Za-z]+ *$')",message="must be cron's five fields, such as \"0 2 * * 6\""
	Schedule string `json:"schedule"`

	// duration is how long it stays open, in time that really passes.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms])+$') && duration(self) >= duration('1m') && duration(self) <= duration('744h')",message="must be a duration from 1m to 744h, such as 4h"
	Duration metav1.Duration `json:"duration"`

	// timeZone is that of the schedule, by its IANA name, such as Europe/Berlin. The default is UTC.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-+_/A-Za-z0-9]*$`
	TimeZone string `json:"timeZone,omitempty"`
}
