package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// machineUpgrades lists those of a Cluster, or of all if its name is empty.
func (m *management) machineUpgrades(ctx context.Context, cluster string) ([]*inplacev1.MachineUpgrade, error) {
	list := &inplacev1.MachineUpgradeList{}
	options := []client.ListOption{client.InNamespace(m.namespace)}
	if cluster != "" {
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})
	}
	if err := m.List(ctx, list, options...); err != nil {
		return nil, explainKind(err, "listing", "MachineUpgrade")
	}
	return pointers(list.Items), nil
}

// newestOfEach returns the latest turn of each Machine, by the Machine's name.
func newestOfEach(all []*inplacev1.MachineUpgrade) map[string]*inplacev1.MachineUpgrade {
	newest := map[string]*inplacev1.MachineUpgrade{}
	for _, m := range all {
		if other := newest[m.Spec.MachineName]; other == nil || newer(m, other) {
			newest[m.Spec.MachineName] = m
		}
	}
	return newest
}

func newer(a, b *inplacev1.MachineUpgrade) bool {
	if a.Spec.DryRun != b.Spec.DryRun {
		return b.Spec.DryRun
	}
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order > 0
	}
	// Timestamps have whole seconds. What is no version counts as the oldest.
	first, _ := version.Parse(a.Spec.Version)
	second, _ := version.Parse(b.Spec.Version)
	return first.Compare(second) > 0
}

// turnsOf returns the MachineUpgrades that belong to the upgrade, in order.
func turnsOf(upgrade *inplacev1.ClusterUpgrade, all []*inplacev1.MachineUpgrade) []*inplacev1.MachineUpgrade {
	own := where(all, func(m *inplacev1.MachineUpgrade) bool { return metav1.IsControlledBy(m, upgrade) })
	slices.SortFunc(own, inTurn)
	return own
}

// inTurn orders machines so that each keeps its line.
func inTurn(a, b *inplacev1.MachineUpgrade) int {
	switch {
	case a.Spec.ControlPlane == b.Spec.ControlPlane:
		return cmp.Compare(a.Spec.MachineName, b.Spec.MachineName)
	case a.Spec.ControlPlane:
		return -1
	default:
		return 1
	}
}

func machineLine(m *inplacev1.MachineUpgrade) string {
	line := fmt.Sprintf("Machine/%s %s %s", m.Spec.MachineName, m.Spec.Version, m.Status.Phase)
	if detail := machineDetail(m); detail != "" {
		line += ": " + detail
	}
	return line
}

// machineDetail is why the machine is stalled, or the agent's step while it is at work.
func machineDetail(m *inplacev1.MachineUpgrade) string {
	switch result := outcome.Of(m); {
	case result.Stalled && m.Status.RolledBack:
		return result.Reason + ", rolled back"
	case result.Stalled:
		return result.Reason
	case slices.Contains([]inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeInspecting, inplacev1.MachineUpgradeStaging, inplacev1.MachineUpgradeChecking, inplacev1.MachineUpgradeUpgrading,
	}, m.Status.Phase):
		return m.Status.Step
	default:
		return ""
	}
}
