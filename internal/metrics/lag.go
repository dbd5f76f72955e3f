package metrics

import (
	"context"
	"math"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// reportLag takes the kubelets' versions from the Cluster's status, since only the metadata of Machines is cached.
// Cluster API has them there from v1.14 on.
func (r *reporter) reportLag(ctx context.Context, report emit, s *site) {
	running := map[string][]version.Version{
		controlPlane: parsed(ptr.Deref(s.cluster.Status.ControlPlane, clusterv1.ClusterControlPlaneStatus{}).Versions),
		worker:       parsed(ptr.Deref(s.cluster.Status.Workers, clusterv1.WorkersStatus{}).Versions),
	}
	if len(running[controlPlane]) == 0 || !capi.IsKubeadmControlPlane(s.cluster.Spec.ControlPlaneRef) {
		return
	}
	catalog, err := r.catalogOf(ctx, s.cluster)
	if err != nil {
		return // No figure is better than a zero that means "unknown". The plugin's status has the cause.
	}

	known := running[controlPlane]
	for _, upgrade := range s.unfinished {
		if requested, err := version.Parse(upgrade.Status.Version); err == nil {
			known = append(known, requested)
		}
	}
	for _, release := range ptr.Deref(catalog, inplacev1.ReleaseCatalog{}).Spec.Releases {
		if v, err := version.Parse(string(release.Version)); err == nil && !v.Preview() {
			known = append(known, v)
		}
	}
	for role, versions := range running {
		if len(versions) > 0 {
			minors, patches := lag(versions, known)
			report(minorLag, role, minors)
			report(patchLag, role, patches)
		}
	}
}

// catalogOf returns nil if the Cluster has none.
func (r *reporter) catalogOf(ctx context.Context, cluster *clusterv1.Cluster) (*inplacev1.ReleaseCatalog, error) {
	chosen, err := r.policies.Choose(ctx, cluster, "")
	if err != nil {
		return nil, err
	}
	return chosen.Catalog(ctx)
}

func parsed(reported []clusterv1.StatusVersion) (versions []version.Version) {
	for _, each := range reported {
		if v, err := version.Parse(each.Version); err == nil {
			versions = append(versions, v)
		}
	}
	return versions
}

// lag returns the most minors, and the most patches within a minor, by which a running version is behind a known one.
func lag(running, known []version.Version) (minors, patches int64) {
	for _, have := range running {
		for _, want := range known {
			if have.SameMinor(want) {
				patches = max(patches, ahead(want.Patch(), have.Patch()))
			} else if have.Major() == want.Major() {
				minors = max(minors, ahead(want.Minor(), have.Minor()))
			}
		}
	}
	return minors, patches
}

func ahead(a, b uint64) int64 {
	if a <= b {
		return 0
	}
	return int64(min(a-b, math.MaxInt32))
}
