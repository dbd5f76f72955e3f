package clusterupgrade

import (
	"context"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

// needsSettings reports whether the cluster's settings have to be judged before the decision stands: before the
// first change, before each of the control plane's hops, and whenever a person is told what else is in the way.
// So they do not hold up the staging, and what the nodes find is reported along with them.
func (s *situation) needsSettings(next decision) bool {
	switch {
	case !s.planned || s.cancelled || len(s.controlPlaneStops()) == 0:
		return false
	case next.action == arm:
		return s.pools[next.pool].controlPlane && !s.pools[next.pool].touched
	default:
		return next.action == begin || next.action == conclude || (!s.started && next.action == nothing && next.phase == inplacev1.ClusterUpgradeWaiting)
	}
}

// observeSettings adds to the situation what the versions ahead of the control plane would reject.
func (r *Reconciler) observeSettings(_ context.Context, s *scope) error {
	s.findings = append(s.findings, preflight.Ignoring(preflight.Settings(s.snapshot, s.controlPlaneStops()), s.ignoreChecks)...)
	return nil
}
