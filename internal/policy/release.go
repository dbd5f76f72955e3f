package policy

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// OfficialSource is where binaries come from by default.
const OfficialSource = "https://dl.k8s.io/release"

func (p *Policy) source(ctx context.Context, keys *keyring) (job.Source, error) {
	spec := p.object.Spec.Source
	if spec.Directory != "" {
		return job.Source{Directory: spec.Directory}, nil
	}
	from := job.Source{URL: strings.TrimRight(cmp.Or(spec.URL, OfficialSource), "/"), CABundle: spec.CABundle, ProxyURL: spec.ProxyURL}
	if err := checkCABundle(p.object); err != nil {
		return from, err
	}
	if spec.SecretName == "" {
		return from, nil
	}

	const username, token, proxyUsername, proxyPassword = corev1.BasicAuthUsernameKey, "token", "proxy-username", "proxy-password"
	secret, err := keys.read(ctx, spec.SecretName, "spec.source.secretName")
	if err != nil {
		return from, err
	}
	from.Credentials = job.Credentials{
		Username: secret.line(username), Password: secret.line(passwordKey), Token: secret.line(token),
		ProxyUsername: secret.line(proxyUsername), ProxyPassword: secret.line(proxyPassword),
	}
	switch has := from.Credentials; {
	case has.Username == "" && has.Token == "" && has.ProxyUsername == "":
		return from, secret.invalid("has none of %s, %s and %s. Add what the source needs.", username, token, proxyUsername)
	case has.Username != "" && has.Token != "":
		return from, secret.invalid("has both %s and %s. Remove one.", username, token)
	default:
		return from, secret.checkLines(username, passwordKey, token, proxyUsername, proxyPassword)
	}
}

// Catalog returns the Cluster's ReleaseCatalog, or nil if it has none.
func (p *Policy) Catalog(ctx context.Context) (*inplacev1.ReleaseCatalog, error) {
	return catalogs.choose(ctx, p.resolver, p.cluster, p.object.Spec.Source.CatalogName, "spec.source.catalogName of "+p.id())
}

// AutoUpdate reports whether the catalog's automatic rules may upgrade the Cluster.
func (p *Policy) AutoUpdate() bool { return p.object.Spec.AutoUpdate }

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
