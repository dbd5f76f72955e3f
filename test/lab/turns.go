package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

// Turn is a real node's part in an upgrade.
type Turn struct {
	Node string
	// Method is the one that its MachineUpgrade shows.
	Method inplacev1.Method
	// Steps are those of its Upgrade job. There is at least one.
	Steps []job.Step
}

// Span returns the time that the node's Upgrade job took.
func (t Turn) Span() probe.Span {
	return probe.Span{Start: t.Steps[0].StartedAt, End: t.Steps[len(t.Steps)-1].FinishedAt}
}

// Turns are in the order in which they were taken.
type Turns []Turn

// Turns returns those of the given nodes in a cluster that has been upgraded once.
func (c *Cluster) Turns(ctx context.Context, nodes ...string) (Turns, error) {
	upgrades, err := c.MachineUpgrades(ctx)
	if err != nil {
		return nil, err
	}
	var turns Turns
	for _, node := range nodes {
		journal, err := c.UpgradeJournal(ctx, node)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(upgrades, func(u inplacev1.MachineUpgrade) bool { return u.Spec.NodeName == node })
		if i < 0 || len(journal.Steps) == 0 {
			return nil, errors.Errorf("node %s of Cluster %s has not had its turn", node, c.Key(""))
		}
		turns = append(turns, Turn{Node: node, Method: upgrades[i].Status.Method, Steps: journal.Steps})
	}
	slices.SortFunc(turns, func(a, b Turn) int { return a.Span().Start.Compare(b.Span().Start) })
	return turns, nil
}

// Timeline sets every request whose first try failed, and every outage, among the nodes' steps. The nodes share the
// lab's clock.
func (t Turns) Timeline(record probe.Record) string {
	type entry struct {
		at   time.Time
		line string
	}
	var entries []entry
	for _, turn := range t {
		for _, step := range turn.Steps {
			span := probe.Span{Start: step.StartedAt.Local(), End: step.FinishedAt}
			entries = append(entries, entry{span.Start, fmt.Sprintf("%s %s %s", span, turn.Node, step.Name)})
		}
	}
	for _, outage := range record.Outages() {
		entries = append(entries, entry{outage.Start, fmt.Sprintf("    %s outage", outage)})
	}
	for _, sample := range slices.Concat(record.Failed(), record.Retried()) {
		entries = append(entries, entry{sample.Start, fmt.Sprintf("    %s", sample)})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	var lines strings.Builder
	for _, e := range entries {
		fmt.Fprintln(&lines, e.line)
	}
	return lines.String()
}
