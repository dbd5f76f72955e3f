package offline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/topology"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// path turns what is asked for into releases, from the class and the catalog alone.
type path struct {
	rules
	cluster  string
	findings []plan.Finding

	// standIns are the first releases of the minors whose newest is not known. With them the checks can go on.
	standIns []version.Version
	// unlisted are the minors for which there is no list at all.
	unlisted []string
}

// resolve reads a full version, or a minor.
func (p *path) resolve(text string) (version.Version, error) {
	if minor, onlyMinor := version.ParseMinor(text); onlyMinor {
		return p.newest(minor), nil
	}
	return version.Parse(text)
}

func (p *path) newest(minor version.Version) (newest version.Version) {
	if p.class != nil {
		newest = topology.Newest(p.class, minor)
	}
	if newest.IsZero() && p.catalog != nil {
		var err error
		newest, err = p.policy.Newest(context.Background(), p.catalog, minor)
		if finding, isProblem := policy.AsFinding(err); isProblem {
			p.findings = append(p.findings, finding)
		}
	} else if newest.IsZero() {
		p.unlisted = append(p.unlisted, fmt.Sprintf("v%d.%d", minor.Major(), minor.Minor()))
	}
	if newest.IsZero() {
		p.standIns = append(p.standIns, minor)
		return minor
	}
	return newest
}

// checkListed finds a hop to a version that the class or the catalog lacks.
func (p *path) checkListed(hop plan.Hop, final version.Version) {
	v := hop.To
	if slices.ContainsFunc(p.standIns, v.Equal) {
		return
	}
	if p.class != nil && hop.Role == plan.ControlPlane {
		p.findings = append(p.findings, preflight.ListedInClass(p.class, v)...)
	}
	if finding, lacks := clusterupgrades.Unlisted(p.catalog, v, final); lacks {
		p.findings = append(p.findings, finding)
	}
}

// allFindings asks at once for all the minors that no list has.
func (p *path) allFindings() []plan.Finding {
	if len(p.unlisted) == 0 {
		return p.findings
	}
	return append(p.findings, plan.Finding{
		Severity: plan.Error, Check: "NoVersionList", Object: p.cluster,
		Message: fmt.Sprintf("needs a release of %s, and no list among the objects names one. Give full versions in --to and --via, or add a ReleaseCatalog.", strings.Join(p.unlisted, ", ")),
	})
}

// ours turns a vendor's spelling of one of the path's versions into the requested one.
func (p *path) ours(running version.Version, versions []version.Version) version.Version {
	for _, v := range versions {
		if !running.SameMinor(v) {
			continue
		}
		if p.catalog != nil {
			if listed, _ := release.Find(p.catalog, v); release.Runs(running, v, listed.Artifacts) {
				return v
			}
		} else if running.Satisfies(v) {
			return v
		}
	}
	return running
}
