package clusterupgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// machineUpgrades are the MachineUpgrades of a ClusterUpgrade that count now, by the name of their Machine.
type machineUpgrades map[string]*inplacev1.MachineUpgrade

var (
	inFlight  = machineupgrades.InFlight
	committed = machineupgrades.Committed
	ended     = machineupgrades.Ended
	atRest    = machineupgrades.AtRest
	verified  = machineupgrades.Verified
)

// cleaningUp reports whether the machine is back in service, and its MachineUpgrade not yet at rest. No other machine
// waits for that.
func cleaningUp(m *inplacev1.MachineUpgrade) bool { return verified(m) && !atRest(m) }

// told reports whether the MachineUpgrade has been told to stop.
func told(m *inplacev1.MachineUpgrade) bool {
	return m.Spec.Goal == inplacev1.GoalStop || m.Spec.Goal == inplacev1.GoalAbandon
}

// occupied reports whether the machine takes a place in the pace: it is in flight, or still has our marks from that.
func occupied(m *inplacev1.MachineUpgrade) bool {
	return inFlight(m) || machineupgrades.Marks(m)
}

// restarts reports whether a worker has been given the word, so that its Node may say anything.
func restarts(m *inplacev1.MachineUpgrade) bool {
	return !m.Spec.ControlPlane && (committed(m) || (inFlight(m) && m.Spec.Goal == inplacev1.GoalUpgrade))
}

// leftChanged reports whether the MachineUpgrade has changed its node, and has neither finished nor undone that.
func leftChanged(m *inplacev1.MachineUpgrade) bool {
	return m.Status.NodeChanged && !m.Status.RolledBack && !verified(m)
}

// where returns the names of the Machines whose MachineUpgrade matches, sorted.
func (all machineUpgrades) where(matches func(*inplacev1.MachineUpgrade) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return !matches(all[name]) })
}

func (all machineUpgrades) named(machines []string) []*inplacev1.MachineUpgrade {
	named := make([]*inplacev1.MachineUpgrade, len(machines))
	for i, name := range machines {
		named[i] = all[name]
	}
	return named
}

// findings reports what keeps the named Machines, which do not run the target, from being upgraded.
func (all machineUpgrades) findings(names []string) []plan.Finding {
	var findings []plan.Finding
	for _, name := range names {
		m, object := all[name], "Machine/"+name
		if m == nil || !m.DeletionTimestamp.IsZero() {
			continue
		}
		switch result := outcome.Of(m); {
		case result.Stalled:
			// The condition repeats one of the findings, but only it says how to try again after the end.
			repeats := slices.ContainsFunc(m.Status.Findings, func(f inplacev1.Finding) bool { return f.Check == result.Reason })
			if !repeats || (ended(m) && !m.Spec.DryRun) {
				findings = append(findings, plan.Finding{
					Severity: plan.Error, Check: result.Reason, Object: object, Message: strings.TrimPrefix(result.Message, object+": "),
				})
			}
			for _, found := range m.Status.Findings {
				findings = append(findings, plan.Finding{Severity: plan.Error, Check: found.Check, Object: found.Object, Message: found.Message})
			}
		case result.Succeeded:
			findings = append(findings, plan.Finding{
				Severity: plan.Error, Check: "VersionReverted", Object: object,
				Message: fmt.Sprintf("was upgraded, and no longer runs %s, as after a rollback at its console. Find out why, and delete MachineUpgrade/%s to upgrade it again.", m.Spec.Version, m.Name),
			})
		}
	}
	return findings
}

// warnings are what the agents have found on their nodes.
func (all machineUpgrades) warnings() []plan.Finding {
	var findings []plan.Finding
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, found := range all[name].Status.Warnings {
			findings = append(findings, plan.Finding{Severity: plan.Warning, Check: found.Check, Object: found.Object, Message: found.Message})
		}
	}
	return findings
}

// vouched returns, by Node, the containers for which the agents' word still stands.
func (all machineUpgrades) vouched(now time.Time) map[string]workload.Vouched {
	vouched := map[string]workload.Vouched{}
	for _, m := range all {
		vouched[m.Spec.NodeName] = workload.VouchedBy(m, now)
	}
	return vouched
}

// lastProgress returns when a machine last entered a phase.
func (all machineUpgrades) lastProgress() (last time.Time) {
	for _, m := range all {
		if since := m.Status.PhaseSince.Time; since.After(last) {
			last = since
		}
	}
	return last
}

// ownedBy returns those of a Cluster's MachineUpgrades that belong to the ClusterUpgrade.
func ownedBy(upgrade *inplacev1.ClusterUpgrade, all []*inplacev1.MachineUpgrade) []*inplacev1.MachineUpgrade {
	return slices.DeleteFunc(slices.Clone(all), func(m *inplacev1.MachineUpgrade) bool {
		// A move keeps the owner but changes its UID. Deleting with --cascade=orphan does the opposite.
		return !metav1.IsControlledBy(m, upgrade) &&
			m.Name != machineUpgradeName(upgrade, m.Spec.MachineName, "") && m.Name != machineUpgradeName(upgrade, m.Spec.MachineName, m.Spec.Version)
	})
}

// machineUpgradeName takes the version of a hop to a stop, and "" for the last hop.
func machineUpgradeName(upgrade *inplacev1.ClusterUpgrade, machine, stop string) string {
	return machineupgrades.Name(machine, string(upgrade.UID)+stop)
}

func (r *Reconciler) createMachineUpgrade(ctx context.Context, s *scope, machine *clusterv1.Machine) error {
	spec, stop := s.machineSpec(machine, inplacev1.GoalStage), ""
	if spec.Version != s.final.String() {
		stop = spec.Version
	}
	return machineupgrades.Create(ctx, r.Client, s.upgrade, machineUpgradeName(s.upgrade, machine.Name, stop), spec)
}

func (r *Reconciler) updateMachineUpgrade(ctx context.Context, m *inplacev1.MachineUpgrade, spec inplacev1.MachineUpgradeSpec) error {
	return machineupgrades.Update(ctx, r.Client, m, spec)
}

func (s *scope) machineSpec(machine *clusterv1.Machine, goal inplacev1.MachineUpgradeGoal) inplacev1.MachineUpgradeSpec {
	return s.wanted(machine.Name).Spec(s.snapshot, s.state, machine, goal)
}
