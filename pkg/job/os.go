package job

// OperatingSystem is what apt or dnf is to install.
type OperatingSystem struct {
	// Packages are each a name, or name=version.
	Packages []string `json:"packages,omitempty"`

	// Reboot is RebootIfNeeded if empty.
	Reboot Reboot `json:"reboot,omitempty"`
}

// Reboot is when a node is rebooted after its packages.
type Reboot string

// The choices of Reboot.
const (
	RebootIfNeeded Reboot = "IfNeeded"
	RebootAlways   Reboot = "Always"
	RebootNever    Reboot = "Never"
)
