package policy

import (
	"context"
	"fmt"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Catalog returns the Cluster's ReleaseCatalog, or nil if it has none.
func (p *Policy) Catalog(ctx context.Context) (*inplacev1.ReleaseCatalog, error) {
	return catalogs.choose(ctx, p.resolver, p.cluster, p.object.Spec.Source.CatalogName, "spec.source.catalogName of "+p.id())
}

// Newest returns the newest known patch of a minor: the catalog's or, without one, the source's.
func (p *Policy) Newest(ctx context.Context, catalog *inplacev1.ReleaseCatalog, minor version.Version) (version.Version, error) {
	name := fmt.Sprintf("v%d.%d", minor.Major(), minor.Minor())
	if catalog != nil {
		newest, found := release.Newest(catalog, minor)
		if !found {
			return newest, problem("VersionNotInCatalog", capi.ID(catalog), fmt.Sprintf("lists no release of %s in spec.releases. Add one, or request a version that it lists.", name))
		}
		return newest, nil
	}

	const otherwise = "Request a full version, or list the releases in a ReleaseCatalog."
	from, err := p.source(ctx, &keyring{policy: p})
	if err != nil {
		return version.Version{}, err
	}
	if from.Directory != "" {
		return version.Version{}, problem("NoVersionList", p.id(), fmt.Sprintf("has a spec.source.directory, in which the newest patch of %s cannot be looked up. %s", name, otherwise))
	}
	newest, err := p.resolver.Lists.Newest(ctx, from, minor)
	switch {
	case errors.Is(err, source.ErrNotAllowed):
		return newest, problem("SourceNotAllowed", p.subject(), fmt.Sprintf(
			"has a spec.source.url at which the newest patch of %s cannot be looked up (%v). %s Or add it to the manager's --allowed-sources.", name, err, otherwise))
	case err != nil:
		return newest, problem("NoVersionList", p.subject(), fmt.Sprintf("has a source that does not tell the newest patch of %s (%v). %s", name, err, otherwise))
	default:
		return newest, nil
	}
}
