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

// machineUpgrades are a ClusterUpgrade's MachineUpgrades, by the name of their Machine.
type machineUpgrades map[string]*inplacev1.MachineUpgrade

var (
	inFlight  = machineupgrades.InFlight
	committed = machineupgrades.Committed
	ended     = machineupgrades.Ended
	atRest    = machineupgrades.AtRest

	// Only the end of the ClusterUpgrade waits for verified machines to clean up.
	verified   = machineupgrades.Verified
	cleaningUp = phaseIs(inplacev1.MachineUpgradeCleaningUp)
)

func phaseIs(phases ...inplacev1.MachineUpgradePhase) func(*inplacev1.MachineUpgrade) bool {
	return func(m *inplacev1.MachineUpgrade) bool { return slices.Contains(phases, m.Status.Phase) }
}

// told reports whether the MachineUpgrade has been told to stop.
func told(m *inplacev1.MachineUpgrade) bool {
	return m.Spec.Goal == inplacev1.GoalStop || m.Spec.Goal == inplacev1.GoalAbandon
}

// leftChanged reports whether the MachineUpgrade has changed its node, and has neither finished nor undone that.
func leftChanged(m *inplacev1.MachineUpgrade) bool {
	return m.Status.NodeChanged && !m.Status.RolledBack && !verified(m)
}

// where returns the names of the Machines whose MachineUpgrade matches, sorted.
func (all machineUpgrades) where(matches func(*inplacev1.MachineUpgrade) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return !matches(all[name]) })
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
			findings = append(findings, plan.Finding{
				Severity: plan.Error, Check: result.Reason, Object: object, Message: strings.TrimPrefix(result.Message, object+": "),
			})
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

func (r *Reconciler) listMachineUpgrades(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) (machineUpgrades, error) {
	listed, err := machineupgrades.List(ctx, r.Client, upgrade.Namespace, upgrade.Spec.ClusterName)
	if err != nil {
		return nil, err
	}
	all := machineUpgrades{}
	for _, m := range listed {
		// A move keeps the owner but changes its UID. Deleting with --cascade=orphan does the opposite.
		if metav1.IsControlledBy(m, upgrade) || m.Name == machineUpgradeName(upgrade, m.Spec.MachineName) {
			all[m.Spec.MachineName] = m
		}
	}
	return all, nil
}

func machineUpgradeName(upgrade *inplacev1.ClusterUpgrade, machine string) string {
	return machineupgrades.Name(machine, string(upgrade.UID))
}

func (r *Reconciler) createMachineUpgrade(ctx context.Context, s *scope, machine *clusterv1.Machine) error {
	return machineupgrades.Create(ctx, r.Client, s.upgrade, machineUpgradeName(s.upgrade, machine.Name), s.machineSpec(machine, inplacev1.GoalStage))
}

func (r *Reconciler) updateMachineUpgrade(ctx context.Context, m *inplacev1.MachineUpgrade, spec inplacev1.MachineUpgradeSpec) error {
	return machineupgrades.Update(ctx, r.Client, m, spec)
}

func (s *scope) machineSpec(machine *clusterv1.Machine, goal inplacev1.MachineUpgradeGoal) inplacev1.MachineUpgradeSpec {
	target := machineupgrades.Target{Version: s.target, Artifacts: s.artifacts, Policy: s.policyRef, OverwriteLocalChanges: s.overwriteLocalChanges}
	return target.Spec(s.snapshot, s.state, machine, goal)
}
