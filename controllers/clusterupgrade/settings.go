package clusterupgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// needsSettings reports whether the cluster's settings have to be judged before the decision stands: before the
// first change, before each of the control plane's hops, and whenever a person is told what else is in the way.
// So they do not hold up the staging, and what the nodes find is reported along with them.
func (s *situation) needsSettings(next decision) bool {
	switch {
	case !s.planned || s.cancelled || (len(s.controlPlaneStops()) == 0 && !s.addOns.coreDNS.Due()):
		return false
	case next.action == arm:
		// A hop for CoreDNS alone finds every machine at the target, and the catalog may have changed since the start.
		return s.pools[next.pool].controlPlane && (!s.pools[next.pool].touched || s.addOns.alone)
	default:
		return next.action == begin || next.action == conclude || (!s.started && next.action == nothing && next.phase == inplacev1.ClusterUpgradeWaiting)
	}
}

// observeSettings adds to the situation what the versions ahead of the control plane would reject.
func (s *scope) observeSettings(ctx context.Context) {
	stops := s.controlPlaneStops()
	found := preflight.Settings(s.snapshot, stops)
	if settings, err := s.workload.ObserveSettings(ctx); err != nil {
		found = append(found, plan.Finding{
			Severity: plan.Wait, Check: clusterUnreachable, Object: capi.ID(s.cluster),
			Message: fmt.Sprintf("cannot be observed: %v. The upgrade goes on once that can be read.", err),
		})
	} else {
		found = slices.Concat(found, preflight.ConfiguredSettings(s.snapshot, settings, stops), s.addOns.coreDNS.Check(s.snapshot, s.state, settings, stops))
	}
	// An API server's metrics are megabytes.
	if preflight.ChangesMinor(s.snapshot, stops) {
		use := s.workload.ObserveAPIUse(ctx, slices.Sorted(maps.Keys(s.snapshot.ControlPlaneNodes())))
		found = append(found, preflight.RemovedAPIs(s.snapshot, use, stops)...)
	}
	s.findings = append(s.findings, preflight.Ignoring(found, s.ignoreChecks)...)
}
