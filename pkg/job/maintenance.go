package job

import (
	"net/netip"
	"regexp"
	"slices"

	"github.com/pkg/errors"
)

var dnsNamePattern = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9][-.A-Za-z0-9]{0,252}$`)

// Maintenance is what a node is to have besides its Kubernetes version. A job changes only what differs from it.
type Maintenance struct {
	Programs     []Program        `json:"programs,omitempty"`
	OS           *OperatingSystem `json:"os,omitempty"`
	Certificates *Certificates    `json:"certificates,omitempty"`
}

// Chore is one change that a job's Maintenance calls for.
type Chore struct {
	// Name is that of a program, a package or a certificate, or it is "reboot".
	Name string `json:"name"`

	// From and To are versions or expiry dates. From is empty for what is missing.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`

	// Disruptive is true if the node's pods may suffer, so that it should be drained first.
	Disruptive bool `json:"disruptive,omitempty"`
}

// MaxChores bounds Facts.Chores. Those that are disruptive come first.
const MaxChores = 50

func (m Maintenance) isZero() bool {
	return len(m.Programs) == 0 && m.OS == nil && m.Certificates == nil
}

func (m Maintenance) validate(role Role) error {
	if err := ValidatePrograms(m.Programs); err != nil {
		return err
	}
	if err := m.OS.validate(); err != nil {
		return err
	}
	if c := m.Certificates; c != nil {
		const tenYears = 10 * 365 * 24 * 60 * 60
		switch {
		case role != ControlPlane:
			return errors.New("certificates is set for a node that is not part of the control plane")
		case c.RenewBeforeSeconds < 0 || c.RenewBeforeSeconds > tenYears:
			return errors.Errorf("certificates.renewBeforeSeconds %d is not between 0 and %d", c.RenewBeforeSeconds, tenYears)
		}
		for _, name := range slices.Concat(c.AddSANs, c.RemoveSANs) {
			if address, err := netip.ParseAddr(name); (err != nil || address.Zone() != "") && !dnsNamePattern.MatchString(name) {
				return errors.Errorf("certificates has the SAN %q, which is not a DNS name or an IP address", name)
			}
		}
	}
	return nil
}
