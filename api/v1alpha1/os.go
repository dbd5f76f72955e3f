package v1alpha1

// OperatingSystem is what apt or dnf is to install. Packages are never rolled back.
type OperatingSystem struct {
	// packages are installed, or brought to their newest version.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	Packages []Package `json:"packages,omitempty"`

	// reboot is IfNeeded, the default, Always or Never.
	// +optional
	Reboot Reboot `json:"reboot,omitempty"`
}

// Package is a package's name, or name=version. It is no option, pattern or file, and does not end in the "-" with
// which apt removes a package.
//
// +kubebuilder:validation:MaxLength=256
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-+._A-Za-z0-9]*[+A-Za-z0-9](=[0-9]([-+.:~^_A-Za-z0-9]*[A-Za-z0-9])?)?$`
// +kubebuilder:validation:XValidation:rule="!self.endsWith('.rpm') && !self.endsWith('.deb')",message="must name a package and not a file"
type Package string

// Reboot is when a node is rebooted after its packages.
//
// +kubebuilder:validation:Enum=IfNeeded;Always;Never
type Reboot string

const (
	// RebootIfNeeded reboots a node that has a new kernel, or whose packages ask for it.
	RebootIfNeeded Reboot = "IfNeeded"
	// RebootAlways reboots each node once for this set of software.
	RebootAlways Reboot = "Always"
	// RebootNever leaves a warning instead.
	RebootNever Reboot = "Never"
)
