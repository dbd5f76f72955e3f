// Package packages asks a host's package manager who owns a file, and has apt or dnf install packages.
package packages

import (
	"context"
	"strings"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// queryTimeout keeps a package database that is locked from holding a job up.
const queryTimeout = 15 * time.Second

// Package is an installed deb or rpm.
type Package struct {
	Name, Version string
	// Held is whether routine updates of the host leave it alone.
	Held bool
	// HoldCommand holds the packages that are named after it.
	HoldCommand string
}

// Owner returns the package that a file belongs to. It finds none on a host without dpkg and rpm, or whose
// database does not answer: the tools fail alike for that and for a file without an owner.
func Owner(ctx context.Context, h host.Host, file string) (Package, bool) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	names := []string{file}
	// Where /bin is a link to /usr/bin, a package may know its file by the older name.
	if older, ok := strings.CutPrefix(file, "/usr"); ok {
		if resolved, err := h.Resolve(older); err == nil && resolved == file {
			names = append(names, older)
		}
	}
	for _, name := range names {
		if owner, ok := debOwner(ctx, h, name); ok {
			return owner, true
		}
		if owner, ok := rpmOwner(ctx, h, name); ok {
			return owner, true
		}
	}
	return Package{}, false
}

// Release returns the upstream part of the version: 1.34.3 for 1:1.34.3-1.1.
func (p Package) Release() string {
	release := p.Version[strings.Index(p.Version, ":")+1:]
	if end := strings.IndexAny(release, "-+~"); end >= 0 {
		return release[:end]
	}
	return release
}
