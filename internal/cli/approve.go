package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// maxApprovals is the CRD's bound.
const maxApprovals = 5000

func (p *plugin) approveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "approve CLUSTER [MACHINE | POOL | POOL@VERSION | VERSION]...",
		Short: "Let machines start that wait for approval",
		Long: `Let machines start that wait for approval.

A Machine or a pool is approved for all of its hops, POOL@VERSION is one hop, and a version is every hop
to it. The control plane starts a hop only once all of its Machines are approved. An approval may be
given ahead. With only the Cluster's name, this approves the whole hop that waits now.`,
		Example: `  PLUGIN approve prod
  PLUGIN approve prod prod-md-0-x7k2 prod-md-0-b4n9
  PLUGIN approve prod prod-cp@v1.34.3`,
		Args:              arguments(1, 1+maxApprovals),
		ValidArgsFunction: p.completeApproval,
		RunE: p.run(func(ctx context.Context, args []string) error {
			if slices.ContainsFunc(args[1:], func(entry string) bool { return strings.TrimSpace(entry) == "" }) {
				return badInputf("a name is empty; give none to approve the hop that waits")
			}
			l, upgrade, err := p.upgradeAtWork(ctx, args[0])
			if err != nil {
				return err
			}
			entries := approvalEntries(args[1:])
			if len(entries) == 0 {
				awaited := awaitedApproval(upgrade)
				if awaited == "" {
					return errors.Errorf("ClusterUpgrade %s does not wait for approval. To approve ahead, name a Machine, a pool or a hop", upgrade.Name)
				}
				entries = []string{awaited}
			}
			return p.approve(ctx, l.management, upgrade, entries)
		}),
	}
}

// approvalEntries lets a Machine be given as messages have it.
func approvalEntries(args []string) (entries []string) {
	for _, arg := range args {
		entry, _ := withoutKind(arg, "Machine")
		entries = append(entries, entry)
	}
	return distinct(entries)
}

func (p *plugin) approve(ctx context.Context, m *management, upgrade *inplacev1.ClusterUpgrade, entries []string) error {
	if len(upgrade.Status.Hops) == 0 {
		return errors.Errorf("ClusterUpgrade %s has no plan yet to approve a part of; see %s", upgrade.Name, p.command("status", upgrade.Spec.ClusterName))
	}
	if err := m.checkApprovals(ctx, upgrade.Spec.ClusterName, upgrade.Status.Hops, entries); err != nil {
		return err
	}
	added, err := m.addApprovals(ctx, upgrade, entries)
	switch {
	case err != nil:
		return err
	case len(added) == 0:
		p.out.Say(console.Plain, "ClusterUpgrade %s has that approval already.", upgrade.Name)
	default:
		p.out.Say(console.Plain, "Approved %s in ClusterUpgrade %s. Each machine starts in its turn, as far as checks and windows allow.", some(added, len(added), namesShown), upgrade.Name)
	}
	p.remindOfSuspend(upgrade)
	return nil
}

// checkApprovals refuses the entries that name neither one of the hops nor a Machine of the Cluster.
func (m *management) checkApprovals(ctx context.Context, cluster string, hops []inplacev1.Hop, entries []string) error {
	var planned []plan.Hop
	for _, hop := range hops {
		to, _ := version.Parse(hop.To) // What is no version matches no entry.
		planned = append(planned, plan.Hop{Pool: hop.Pool, To: to})
	}
	unknown := rollout.Approvals(entries).Unknown(nil, planned)
	if len(unknown) == 0 {
		return nil
	}
	machines, err := m.names(ctx, machineKind, cluster)
	if err != nil {
		return errors.Wrapf(err, "listing the Machines of Cluster %s", cluster)
	}
	if unknown = where(unknown, func(entry string) bool { return !slices.Contains(machines, entry) }); len(unknown) == 0 {
		return nil
	}
	return badInputf("this upgrade has no Machine, pool or hop %s, so nothing was approved. Its hops are %s. The Cluster's Machines are %s",
		some(unknown, len(unknown), namesShown), some(hopEntries(hops), len(hops), 4*namesShown), some(machines, len(machines), 4*namesShown))
}

// hopEntries names each hop as an approval does, with the pool's kind only where two pools share a name.
func hopEntries(hops []inplacev1.Hop) (entries []string) {
	for _, hop := range hops {
		name := hop.Pool[strings.Index(hop.Pool, "/")+1:]
		if slices.ContainsFunc(hops, func(other inplacev1.Hop) bool { return other.Pool != hop.Pool && plan.Pool{ID: other.Pool}.Named(name) }) {
			name = hop.Pool
		}
		entries = append(entries, name+"@"+hop.To)
	}
	return entries
}

// awaitedApproval returns the entry for the hop that waits for approval, or "". That is not always the first that is
// left, as when a topology defers a pool, so the message tells the pool.
func awaitedApproval(u *inplacev1.ClusterUpgrade) string {
	result := outcome.Of(u)
	pool, _, _ := strings.Cut(result.Message, ": ")
	i := slices.IndexFunc(u.Status.Hops, func(hop inplacev1.Hop) bool { return hop.Pool == pool && !hop.HandedBack })
	if i < 0 || result.Reason != rollout.AwaitingApproval {
		return ""
	}
	return hopEntries(u.Status.Hops)[i]
}

// completeApproval offers Clusters, and after one its Machines and the pools, hops and versions that are left.
func (p *plugin) completeApproval(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return p.completeNames(clusterKind)(cmd, args, typed)
	}
	return p.complete(cmd, typed, func(ctx context.Context, m *management) ([]string, error) {
		upgrades, err := m.clusterUpgrades(ctx, args[0])
		upgrade := atWork(upgrades)
		if upgrade == nil {
			return nil, err
		}
		names, err := m.names(ctx, machineKind, args[0])
		for i, entry := range hopEntries(upgrade.Status.Hops) {
			if pool, to, _ := strings.Cut(entry, "@"); !upgrade.Status.Hops[i].HandedBack {
				names = append(names, entry, pool, to)
			}
		}
		return where(names, func(name string) bool {
			return !slices.Contains(args[1:], name) && !slices.Contains(upgrade.Spec.Approved, name)
		}), err
	})
}
