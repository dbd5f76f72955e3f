package clusterupgrades

import (
	"fmt"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Stops reads spec.via. A minor alone is no stop: every minor on the way gets its newest patch anyway.
func Stops(via []string) (stops []version.Version, mistakes []error) {
	for _, text := range via {
		if _, onlyMinor := version.ParseMinor(text); onlyMinor {
			continue
		}
		if stop, err := version.Parse(text); err != nil {
			mistakes = append(mistakes, err)
		} else {
			stops = append(stops, stop)
		}
	}
	return stops, mistakes
}

// Unlisted finds that the catalog, if there is one, lacks a version on the way to the final one.
func Unlisted(catalog *inplacev1.ReleaseCatalog, v, final version.Version) (_ plan.Finding, lacks bool) {
	if catalog == nil {
		return plan.Finding{}, false
	}
	if _, found := release.Find(catalog, v); found {
		return plan.Finding{}, false
	}
	remedy := "Add it, or request a version that it lists."
	if !v.Equal(final) {
		remedy = fmt.Sprintf("Add it, since the way to %s leads over it.", final)
	}
	return plan.Finding{
		Severity: plan.Error, Check: "VersionNotInCatalog", Object: capi.ID(catalog),
		Message: fmt.Sprintf("does not list %s in spec.releases. %s", v, remedy),
	}, true
}
