package cli

import (
	"context"
	"fmt"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// listing is the upgrades that a command line chooses.
type listing struct {
	*management
	// cluster is empty for all.
	cluster  string
	upgrades []*inplacev1.ClusterUpgrade
	// updates are only for status.
	updates []update
}

func (p *plugin) list(ctx context.Context, cluster string, everywhere bool) (listing, error) {
	m, err := p.connect()
	if err != nil {
		return listing{}, err
	}
	if everywhere {
		m.namespace = ""
	}
	upgrades, err := m.clusterUpgrades(ctx, cluster)
	return listing{management: m, cluster: cluster, upgrades: upgrades}, err
}

func (l listing) scope() string {
	scope := "in any namespace"
	if l.namespace != "" {
		scope = "in namespace " + l.namespace
	}
	if l.cluster != "" {
		return fmt.Sprintf("of Cluster %s %s", l.cluster, scope)
	}
	return scope
}

// columns leaves the first, NAMESPACE, out of rows that all have the same.
func (l listing) columns(rows [][]string) [][]string {
	if l.namespace != "" {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}

func everywhereFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("all-namespaces", "A", false, "List the upgrades in every namespace")
}

func (p *plugin) printList(l listing, output *output, what string, rows func([]*inplacev1.ClusterUpgrade) [][]string) error {
	switch {
	case output.forPrograms():
		list := inplacev1.ClusterUpgradeList{Items: []inplacev1.ClusterUpgrade{}}
		list.SetGroupVersionKind(inplacev1.GroupVersion.WithKind("ClusterUpgradeList"))
		for _, u := range l.upgrades {
			list.Items = append(list.Items, asKubectlPrints(u))
		}
		return output.write(p.out, struct {
			inplacev1.ClusterUpgradeList `json:",inline"`
			Updates                      []update `json:"updates,omitempty"`
		}{list, l.updates})
	case len(l.upgrades) == 0:
		p.err.Printf("There are no %s %s.", what, l.scope())
	default:
		p.out.Print(l.table(rows(l.upgrades))...)
	}
	p.printUpdates(l)
	return nil
}

// table takes a heading, and a row for each upgrade.
func (l listing) table(rows [][]string) []console.Line {
	lines := console.Table(l.columns(rows))
	for i, u := range l.upgrades {
		if underWay(u) {
			lines[i+1].Style = phaseStyle(u.Status.Phase)
		}
	}
	return lines
}

func asKubectlPrints(u *inplacev1.ClusterUpgrade) inplacev1.ClusterUpgrade {
	printed := *u
	printed.SetGroupVersionKind(inplacev1.GroupVersion.WithKind("ClusterUpgrade"))
	printed.ManagedFields = nil
	return printed
}

// upgradeAtWork returns the upgrade that a command on that Cluster means.
func (p *plugin) upgradeAtWork(ctx context.Context, cluster string) (listing, *inplacev1.ClusterUpgrade, error) {
	l, err := p.list(ctx, cluster, false)
	if err != nil {
		return l, nil, err
	}
	if upgrade := atWork(l.upgrades); upgrade != nil {
		return l, upgrade, nil
	}
	if _, err := l.management.cluster(ctx, cluster); isBadInput(err) {
		return l, nil, err
	}
	return l, nil, errors.Errorf("no upgrade %s is under way", l.scope())
}
