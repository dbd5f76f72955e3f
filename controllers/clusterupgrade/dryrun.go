package clusterupgrade

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// maxNamedMachines keeps a dry run's status well within what an API server stores.
const maxNamedMachines = 10_000

// rehearse decides for a dry run, which claims nothing and waits for no obstacle to go: it has the nodes checked
// whatever else is wrong, and ends with all that was found.
func rehearse(s *situation) decision {
	if s.cancelled {
		return afterStopping(s, s.withdrawn(""))
	}
	if s.planned && len(s.refusals) == 0 && s.policyUsable {
		needed := slices.DeleteFunc(s.toStage(), func(name string) bool { return s.outOfReach[name] })
		if outdated := s.machines.where(func(m *inplacev1.MachineUpgrade) bool { return s.outdated(m, needed) }); len(outdated) > 0 {
			return startOver(outdated)
		}
		var missing, busy []string
		for _, name := range needed {
			if m := s.machines[name]; m == nil {
				missing = append(missing, name)
			} else if !checked(m) || !m.DeletionTimestamp.IsZero() {
				busy = append(busy, name)
			}
		}
		switch {
		case len(missing) > 0:
			return do(stage, inplacev1.ClusterUpgradeStaging, "Checking", "Checking "+describe(missing)+".").on(missing...)
		case len(busy) > 0:
			return wait(inplacev1.ClusterUpgradeStaging, "Checking", "Checking "+describe(busy)+".")
		}
	}

	next := do(conclude, inplacev1.ClusterUpgradePlanned, "Planned", fmt.Sprintf("Nothing stands in the way of %s. This was a dry run.", s.final))
	next.Succeeded = true
	if s.onlyMaintains() {
		next.Message = fmt.Sprintf("Nothing stands in the way of maintenance at %s. This was a dry run.", s.final)
	}
	if finding, found := s.blocker(); found {
		next.Outcome = outcome.Stalled(finding.Check, "The dry run has found an obstacle: "+finding.String())
		next.LookAgain = outcome.AtOnce
	}
	return next
}

// checked reports whether a dry run's MachineUpgrade has its result.
func checked(m *inplacev1.MachineUpgrade) bool {
	return m.Status.Phase == inplacev1.MachineUpgradeStaged || ended(m)
}

// conclude ends a dry run. Its MachineUpgrades go only once their findings are safe in the status.
func (r *Reconciler) conclude(ctx context.Context, s *scope) error {
	// Without the workload cluster the nodes were reached by SSH, which leaves nothing in it.
	if s.planned && !s.unobserved {
		if err := r.cleanWorkload(ctx, s); err != nil {
			return err
		}
	}
	s.upgrade.Status.FinishedAt = metav1.Now()
	return nil
}

// dropChecks deletes the MachineUpgrades of a dry run that has ended.
func (r *Reconciler) dropChecks(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) error {
	all, err := machineupgrades.List(ctx, r.Client, upgrade.Namespace, upgrade.Spec.ClusterName)
	if err != nil {
		return err
	}
	return r.discard(ctx, ownedBy(upgrade, all))
}

// reportDryRun writes the whole plan.
func (s *scope) reportDryRun(status *inplacev1.ClusterUpgradeStatus) {
	status.Hops, status.Estimate, status.Progress = nil, nil, ""
	if !s.planned || len(s.refusals) > 0 {
		return
	}
	room := maxNamedMachines
	for _, hop := range s.way {
		described := summary.Hop(hop, s.rules.Pinned.Drain.When, !machineupgrades.SkipsKubeProxy(s.snapshot, s.state))
		if hop.Role == plan.ControlPlane && !hop.From.Equal(hop.To) {
			described.Components = append(described.Components, s.machines.forecast(described.To)...)
		}
		described.Machines = described.Machines[:min(len(described.Machines), room)]
		room -= len(described.Machines)
		status.Hops = append(status.Hops, described)
	}
	planned, expected := summary.Rollout{Snapshot: s.snapshot, Rules: s.rules, Hops: s.way}, s.expectedTurns()
	s.reportMaintenance(status.Hops, planned)
	status.Estimate = &metav1.Duration{Duration: planned.Estimate(func(role plan.Role) time.Duration { return expected[s.likelyMethod(role)] })}
	if !s.cancelled {
		status.Findings = summary.Findings(append(s.allFindings(), planned.Waits(s.upgrade.Spec, s.final, s.now)...), summary.MaxFindings)
	}
	if len(s.machines) > 0 {
		status.Progress = fmt.Sprintf("%d/%d", len(s.machines.where(checked)), len(s.machines))
	}
}

// forecast returns what the nodes expect of a hop. Where they differ, a change without a way back counts.
func (all machineUpgrades) forecast(version string) []inplacev1.Component {
	var components []inplacev1.Component
	for _, name := range all.where(checked) {
		for _, hop := range all[name].Status.Forecast {
			for _, c := range hop.Components {
				switch i := slices.IndexFunc(components, func(other inplacev1.Component) bool { return other.Name == c.Name }); {
				case hop.Version != version:
				case i < 0:
					components = append(components, c)
				case c.PointOfNoReturn:
					components[i] = c
				}
			}
		}
	}
	return components
}
