package pretend

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

const rebootRequiredFile = "/run/reboot-required"

// PackageManager is the program that installs a machine's packages.
type PackageManager string

// The package managers.
const (
	Apt PackageManager = "apt-get"
	Dnf PackageManager = "dnf"
)

// Offer is the newest version of a package in a machine's repository.
type Offer struct {
	Name, Version string
	// Needs is installed with it, and Conflicts removed for it.
	Needs, Conflicts string
	// Kernel is the release of the kernel in it, which gets an initramfs unless NoInitramfs is set.
	Kernel      string
	NoInitramfs bool
	WantsReboot bool
	// Script runs while it is installed, and may fail that.
	Script func() error
}

type systemState struct {
	boot    bootState
	manager PackageManager
	// published is what the repository has, and listed what the machine knows of that.
	published, listed map[string]Offer
	installed         map[string]string
	downloaded        []string
	// unconfigured is the package in which dpkg has stopped.
	unconfigured *Offer
	locked       bool
	// scope is the unit in which an installation is running.
	scope string
}

// UsePackageManager gives the machine one, with these versions of packages installed.
func (m *Machine) UsePackageManager(manager PackageManager, installed map[string]string) error {
	m.locked(func() {
		m.system.manager, m.system.published, m.system.installed = manager, map[string]Offer{}, map[string]string{}
		maps.Copy(m.system.installed, installed)
	})
	var status []byte
	if manager == Apt {
		status = []byte("Package: dpkg\n")
	}
	return cmp.Or(m.WriteFile("/usr/bin/"+string(manager), nil), m.WriteFile("/var/lib/dpkg/status", status), m.SyncDisk())
}

// Publish adds to the repository. The machine learns of it when it refreshes its lists.
func (m *Machine) Publish(offers ...Offer) {
	m.locked(func() {
		for _, offer := range offers {
			m.system.published[offer.Name] = offer
		}
	})
}

// RefreshPackages is what a machine's daily timer does.
func (m *Machine) RefreshPackages() {
	m.locked(func() { m.system.listed = maps.Clone(m.system.published) })
}

// PackageVersions returns those that are wholly installed.
func (m *Machine) PackageVersions() (versions map[string]string) {
	m.locked(func() { versions = maps.Clone(m.system.installed) })
	return versions
}

// DownloadedPackages returns those that were downloaded ahead of their installation.
func (m *Machine) DownloadedPackages() (names []string) {
	m.locked(func() { names = slices.Compact(slices.Sorted(slices.Values(m.system.downloaded))) })
	return names
}

// LockPackages sets whether another process has the package manager.
func (m *Machine) LockPackages(locked bool) { m.locked(func() { m.system.locked = locked }) }

// resolve takes names, each perhaps with its version after the separator. The caller holds mu.
func (s *systemState) resolve(wanted []string, separator string) (offers []Offer, removals []string, _ error) {
	for i := 0; i < len(wanted); i++ {
		offer, found := s.listed[wanted[i]]
		for _, listed := range s.listed {
			if wanted[i] == listed.Name+separator+listed.Version {
				offer, found = listed, true
			}
		}
		switch {
		case !found && s.installed[wanted[i]] == "":
			return nil, nil, errors.Errorf("No match for argument: %s", wanted[i])
		case !found || s.installed[offer.Name] == offer.Version:
			continue
		}
		offers, wanted = append(offers, offer), slices.Concat(wanted, strings.Fields(offer.Needs))
		if s.installed[offer.Conflicts] != "" {
			removals = append(removals, offer.Conflicts)
		}
	}
	return offers, removals, nil
}

// installOffer is an Operation at each of its two stages, so that a fault can strike between them.
func (p *process) installOffer(offer Offer) error {
	m := p.machine
	err := p.change("unpack", "/var/cache/"+offer.Name, func(string) error {
		m.locked(func() { m.system.unconfigured = &offer })
		return nil
	})
	if err != nil {
		return err
	}
	return p.configureOffer(offer)
}

func (p *process) configureOffer(offer Offer) error {
	m := p.machine
	return p.change("configure", "/var/cache/"+offer.Name, func(string) (err error) {
		if offer.Script != nil {
			if err := offer.Script(); err != nil {
				return err
			}
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.system.unconfigured, m.system.installed[offer.Name] = nil, offer.Version
		if offer.WantsReboot {
			err = m.WriteFile(rebootRequiredFile, nil)
		}
		if offer.Kernel == "" {
			return err
		}
		m.system.boot.next = offer.Kernel
		err = cmp.Or(err, m.WriteFile("/boot/vmlinuz-"+offer.Kernel, []byte("kernel")))
		if !offer.NoInitramfs {
			name := map[PackageManager]string{Apt: "initrd.img-" + offer.Kernel, Dnf: "initramfs-" + offer.Kernel + ".img"}[m.system.manager]
			err = cmp.Or(err, m.WriteFile("/boot/"+name, []byte("initramfs")))
		}
		return cmp.Or(err, m.platter.syncAll())
	})
}
