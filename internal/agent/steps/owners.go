package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/packages"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func (w *Work) aboutPackages(warn func([]packages.Package) []job.Warning) func(context.Context) ([]job.Warning, error) {
	return func(ctx context.Context) ([]job.Warning, error) {
		owners, err := w.owners(ctx)
		return warn(owners), err
	}
}

// owners returns the packages that the installed binaries belong to.
func (w *Work) owners(ctx context.Context) ([]packages.Package, error) {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return nil, err
	}
	var owners []packages.Package
	for _, binary := range binaries {
		if file, ok := installed[binary]; ok {
			if owner, owned := packages.Owner(ctx, w.host, file); owned && !slices.Contains(owners, owner) {
				owners = append(owners, owner)
			}
		}
	}
	return owners, nil
}

func notHeld(owners []packages.Package) []job.Warning {
	var names []string
	for _, owner := range owners {
		if !owner.Held {
			names = append(names, owner.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []job.Warning{{Check: job.PackageNotHeld, Message: fmt.Sprintf(
		"an update of the host's packages may overwrite the upgraded binaries, because nothing holds %s: run \"%s %s\" on the node",
		strings.Join(names, ", "), owners[0].HoldCommand, strings.Join(names, " "))}}
}

func (w *Work) databaseBehind(owners []packages.Package) []job.Warning {
	target := packages.Package{Version: strings.TrimPrefix(w.job.Version, "v")}
	var stale []string
	for _, owner := range owners {
		if owner.Release() != target.Release() {
			stale = append(stale, owner.Name+" "+owner.Version)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return []job.Warning{{Check: job.PackageDatabaseBehind, Message: fmt.Sprintf(
		"the binaries are now %s, but the package database still lists %s: keep these held, or install their packages of %[1]s",
		w.target, strings.Join(stale, ", "))}}
}
