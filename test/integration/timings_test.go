package integration

import (
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// turn is from the start of a machine's Checking to the end of its Verifying.
type turn struct {
	node       string
	start, end time.Time
}

// expectTurns checks every machine's timings, and that no two turns overlap. It returns the nodes in their order.
func (c *cluster) expectTurns() []string {
	c.t.Helper()
	upgrades, err := c.MachineUpgrades(c.ctx)
	c.must(err)
	var turns []turn
	for _, m := range upgrades {
		var (
			phases, withSteps []inplacev1.MachineUpgradePhase
			own               = turn{node: m.Spec.NodeName}
		)
		for _, timing := range m.Status.Timings {
			switch {
			case timing.Duration == nil:
				c.t.Fatalf("%s has the open timing %+v", own.node, timing)
			case timing.Step != "":
				withSteps = append(withSteps, timing.Phase)
				continue
			case timing.Phase == inplacev1.MachineUpgradeChecking:
				own.start = timing.StartedAt.Time
			case timing.Phase == inplacev1.MachineUpgradeVerifying:
				own.end = timing.StartedAt.Add(timing.Duration.Duration)
			}
			phases = append(phases, timing.Phase)
		}
		if !slices.Equal(phases, []inplacev1.MachineUpgradePhase{"Inspecting", "Staging", "Staged", "Checking", "Draining", "Drained", "Upgrading", "Verifying", "CleaningUp"}) ||
			!slices.Contains(withSteps, inplacev1.MachineUpgradeStaging) || !slices.Contains(withSteps, inplacev1.MachineUpgradeUpgrading) {
			c.t.Errorf("%s has the timings %+v", own.node, m.Status.Timings)
		}
		turns = append(turns, own)
	}

	slices.SortFunc(turns, func(a, b turn) int { return a.start.Compare(b.start) })
	var nodes []string
	for i, own := range turns {
		if i > 0 && own.start.Before(turns[i-1].end) {
			c.t.Errorf("%s started before %s was verified", own.node, turns[i-1].node)
		}
		nodes = append(nodes, own.node)
	}
	return nodes
}

func (c *cluster) expectMethod(want inplacev1.Method, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		if status := c.machineUpgrade(node).Status; status.Method != want {
			c.t.Errorf("%s has the method %q, want %q; its warnings are %+v", node, status.Method, want, status.Warnings)
		}
	}
}
