package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// packagePattern admits no option, glob or path, and no last "-", with which apt would remove the package.
var packagePattern = regexp.MustCompile(`^[A-Za-z0-9][-+._A-Za-z0-9]*[+A-Za-z0-9](=[0-9]([-+.:~^_A-Za-z0-9]*[A-Za-z0-9])?)?$`)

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

// RebootStep is the name of the step in which a node goes down and comes up again.
const RebootStep = "Reboot"

// Boot is what a job knows of a reboot before it asks for that.
type Boot struct {
	// PreviousID is the ID of the boot that is to end.
	PreviousID string `json:"previousID"`

	// Kernel is the one that the node is to run afterwards, if that is not the one that it runs.
	Kernel string `json:"kernel,omitempty"`
}

const (
	// PackagesFailed means that apt or dnf is missing or has failed, or does not know a package.
	PackagesFailed Reason = "PackagesFailed"
	// PackagesRefused means that the packages would remove others, or replace a program that the agent installs.
	PackagesRefused Reason = "PackagesRefused"
	// PackagesLocked means that another process kept the package manager locked for all of the job's time.
	PackagesLocked Reason = "PackagesLocked"
	// InitramfsMissing means that the node was not rebooted, because its new kernel has no initramfs.
	InitramfsMissing Reason = "InitramfsMissing"
	// RebootFailed means that the node did not go down.
	RebootFailed Reason = "RebootFailed"
	// WrongKernel means that the node has rebooted, but not into its new kernel.
	WrongKernel Reason = "WrongKernel"
)

const (
	// RebootRequired is a Warning's check: the node needs a reboot, and the job may not make one.
	RebootRequired = "RebootRequired"
	// PackagesKept is a Warning's check, and comes from a rollback: the packages that were installed stay.
	PackagesKept = "PackagesKept"
)

func (os *OperatingSystem) validate() error {
	if os == nil {
		return nil
	}
	if !slices.Contains([]Reboot{"", RebootIfNeeded, RebootAlways, RebootNever}, os.Reboot) {
		return errors.Errorf("os.reboot %q is not %s, %s or %s", os.Reboot, RebootIfNeeded, RebootAlways, RebootNever)
	}
	for _, name := range os.Packages {
		if !packagePattern.MatchString(name) || strings.HasSuffix(name, ".rpm") || strings.HasSuffix(name, ".deb") {
			return errors.Errorf("os.packages holds %q, which is not a package's name or name=version", name)
		}
	}
	return nil
}
