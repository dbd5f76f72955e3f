package clusterupgrade

import (
	"context"
	"fmt"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// forecastLifetime keeps an upgrade that waits for days from reading every pod at every reconcile.
const forecastLifetime = time.Minute

// needsDrainForecast is true before the first change, and whenever a person is told what else is in its way.
func (s *situation) needsDrainForecast(next decision) bool {
	return s.planned && s.policyUsable && !s.recovering && !s.cancelled && !s.started &&
		(next.action == begin || next.action == conclude || (next.action == nothing && next.phase == inplacev1.ClusterUpgradeWaiting))
}

// observeDrains adds to the situation what the drains ahead would lose or be blocked by. No action rests on an
// earlier forecast.
func (r *Reconciler) observeDrains(ctx context.Context, s *scope, next decision) {
	if recent, found := r.drainForecasts.Get(s.upgrade.UID); found && next.action == nothing {
		s.findings = append(s.findings, recent.([]plan.Finding)...)
		return
	}
	atStake, err := s.workload.ForecastDrains(ctx, s.toDrain(), s.drain.DrainOptions)
	found := preflight.Drains(capi.ID(s.cluster), atStake, s.drain.DrainOptions)
	if err != nil {
		// A drain would fail in the same way, but with the upgrade half done.
		found = []plan.Finding{{
			Severity: plan.Wait, Check: "DrainsNotChecked", Object: capi.ID(s.cluster),
			Message: fmt.Sprintf("cannot have its drains checked: %v. The upgrade goes on once that works.", err),
		}}
	}
	r.drainForecasts.Set(s.upgrade.UID, found, forecastLifetime)
	s.findings = append(s.findings, found...)
}

// toDrain returns the Machines that any hop drains.
func (s *scope) toDrain() (machines []*clusterv1.Machine) {
	for _, machine := range s.snapshot.Machines {
		target := s.wanted(machine.Name)
		for _, target.Version = range s.stops[machine.Name] {
			if target.Drains(s.state.Nodes[machine.Status.NodeRef.Name].Running) {
				machines = append(machines, machine)
				break
			}
		}
	}
	return machines
}
