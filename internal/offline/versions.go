package offline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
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
		// Cluster API keeps the list in order.
		for _, listed := range p.class.Spec.KubernetesVersions {
			if v, err := version.Parse(listed); err == nil && v.SameMinor(minor) && !v.Preview() {
				newest = v
			}
		}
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
func (p *path) checkListed(hop plan.Hop) {
	v := hop.To
	if slices.ContainsFunc(p.standIns, v.Equal) {
		return
	}
	if p.class != nil && hop.Role == plan.ControlPlane {
		p.findings = append(p.findings, preflight.ListedInClass(p.class, v)...)
	}
	if p.catalog == nil {
		return
	}
	if _, found := release.Find(p.catalog, v); !found {
		p.findings = append(p.findings, plan.Finding{
			Severity: plan.Error, Check: "VersionNotInCatalog", Object: capi.ID(p.catalog),
			Message: fmt.Sprintf("does not list %s in spec.releases. Add it, since the plan needs it, or ask for a version that it lists.", v),
		})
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

// poolsOf returns the pools as the planner takes them. A Machine runs what its kubelet reports, or else what it declares.
func poolsOf(s *capi.Snapshot) (pools []plan.Pool, err error) {
	parse := func(object, field, text string) version.Version {
		v, invalid := version.Parse(text)
		if text != "" && invalid != nil && err == nil {
			err = errors.Errorf("%s has %.140q as its %s, which is not a full Kubernetes version such as v1.34.3. Correct it", object, text, field)
		}
		return v
	}
	for _, objects := range s.Pools {
		pool := plan.Pool{ID: objects.ID, Role: plan.Worker, Declared: parse(objects.ID, "version", objects.Version())}
		if objects.IsControlPlane() {
			pool.Role = plan.ControlPlane
		}
		for _, object := range objects.Machines {
			id, kubelet := capi.ID(object), ptr.Deref(object.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion
			machine := plan.Machine{Name: object.Name, Declared: parse(id, "spec.version", object.Spec.Version), Unfinished: capi.BetweenVersions(object)}
			running := parse(id, "status.nodeInfo.kubeletVersion", cmp.Or(kubelet, object.Spec.Version))
			if !running.IsZero() {
				machine.Running = []version.Version{running}
			} else if err == nil && object.Status.NodeRef.IsDefined() {
				err = errors.Errorf("%s has neither spec.version nor status.nodeInfo.kubeletVersion, so what it runs is not known. Add one", id)
			}
			pool.Machines = append(pool.Machines, machine)
		}
		pools = append(pools, pool)
	}
	return pools, err
}
