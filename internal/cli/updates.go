package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
)

// update is one that some of a Cluster's pools could take.
type update struct {
	Namespace string                `json:"namespace"`
	Cluster   string                `json:"cluster"`
	Version   inplacev1.FullVersion `json:"version"`
	Pools     []string              `json:"pools"`
	Automatic bool                  `json:"automatic"`
	Rule      inplacev1.AppliedRule `json:"rule"`

	// Reason and Message say what is in its way, if anything.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// updates returns those that are not under way. What cannot be read is no reason to withhold the list of upgrades.
func (p *plugin) updates(ctx context.Context, l listing) (found []update) {
	ruled, gaps, err := l.ruledClusters(ctx)
	if err != nil {
		p.err.Say(console.Yellow, "Updates are not shown: %v", err)
		return nil
	}
	checked := map[client.ObjectKey]bool{}
	for _, facts := range ruled {
		if catalog := client.ObjectKeyFromObject(facts.Catalog); !checked[catalog] {
			checked[catalog] = true
			for _, mistake := range release.ReadUpdates(facts.Catalog).Mistakes() {
				gaps = append(gaps, fmt.Sprintf("ReleaseCatalog %s: %s", catalog, mistake))
			}
		}
		facts.Now = p.now()
		for _, offer := range facts.Offers() {
			if slices.ContainsFunc(pointers(facts.Upgrades), func(u *inplacev1.ClusterUpgrade) bool { return underWay(u) && target(u) == string(offer.Rule.To) }) {
				continue
			}
			found = append(found, update{
				Namespace: facts.Cluster.Namespace, Cluster: facts.Cluster.Name, Version: offer.Rule.To, Pools: offer.Pools,
				Automatic: offer.Automatic, Rule: facts.Applied(offer), Reason: offer.Wait.Reason, Message: offer.Wait.Message,
			})
		}
	}
	slices.Sort(gaps)
	for _, gap := range slices.Compact(gaps) {
		p.err.Say(console.Yellow, "Some updates may not be shown. %s", gap)
	}
	return found
}

// printUpdates follows the table of upgrades.
func (p *plugin) printUpdates(l listing) {
	if len(l.updates) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "CLUSTER", "UPDATE", "AUTOMATIC", "POOLS", "MESSAGE"}}
	for _, u := range l.updates {
		automatic, message, pools := "no", u.Message, make([]string, len(u.Pools))
		if u.Automatic {
			if automatic = "yes"; message == "" {
				message = "Due. If it does not start, the Cluster's events say why, as when the fleet has no room."
			}
		}
		for i, id := range u.Pools {
			_, pools[i], _ = strings.Cut(id, "/")
		}
		rows = append(rows, []string{u.Namespace, u.Cluster, string(u.Version), automatic, some(pools, len(pools), namesShown), message})
	}
	if len(l.upgrades) > 0 {
		p.out.Printf("")
	}
	p.out.Print(console.Table(l.columns(rows))...)
}
