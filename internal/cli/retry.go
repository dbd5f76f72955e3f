package cli

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

func (p *plugin) retryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retry (CLUSTER | MACHINE)",
		Short: "Try a Machine that has failed again, or all such of a Cluster",
		Long: `Try a Machine that has failed again, or all such of a Cluster.

This deletes the MachineUpgrade and with it the log, so read that first. The node is then staged, checked
and backed up anew. Where a Cluster and a Machine share a name, write machine/NAME for the Machine.`,
		Example: `  PLUGIN retry prod
  PLUGIN retry prod-cp-x7k2`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind, machineKind),
		RunE:              p.run(func(ctx context.Context, args []string) error { return p.retry(ctx, args[0]) }),
	}
}

func (p *plugin) retry(ctx context.Context, name string) error {
	l, err := p.list(ctx, "", false)
	if err != nil {
		return err
	}
	hops, err := l.chooseHops(ctx, name)
	if err != nil {
		return err
	}
	latest := newestOfEach(hops)
	failed := where(hops, func(hop *inplacev1.MachineUpgrade) bool {
		return awaitsRetry(hop, hop == latest[hop.Spec.MachineName], l.upgrades)
	})
	if len(failed) == 0 {
		return errors.Errorf("there is no failure to retry for %s. An upgrade that waits for anything else goes on by itself; see %s", name, p.command("status"))
	}
	for _, hop := range failed {
		if err := l.deleteExactly(ctx, hop); err != nil {
			return errors.Wrapf(err, "deleting MachineUpgrade %s", hop.Name)
		}
		p.out.Printf("Deleted MachineUpgrade %s. Machine %s is tried again, to %s.", hop.Name, hop.Spec.MachineName, hop.Spec.Version)
	}
	if !machineupgrades.FromHook(failed[0]) {
		p.out.Say(console.Plain, "Follow it with %s.", p.command("status", failed[0].Spec.ClusterName, "--watch"))
	}
	return nil
}

// chooseHops returns the MachineUpgrades of the Cluster or Machine with that name.
func (l listing) chooseHops(ctx context.Context, name string) ([]*inplacev1.MachineUpgrade, error) {
	all, err := l.machineUpgrades(ctx, "")
	if err != nil {
		return nil, err
	}
	machine, onlyMachine := withoutKind(name, "Machine")
	cluster, onlyCluster := withoutKind(name, "Cluster")
	own := where(all, func(m *inplacev1.MachineUpgrade) bool { return m.Spec.ClusterName == cluster })
	if !onlyMachine && (len(own) > 0 || len(ofCluster(l.upgrades, cluster)) > 0) {
		return slices.SortedStableFunc(slices.Values(own), inTurn), nil
	}
	if own := where(all, func(m *inplacev1.MachineUpgrade) bool { return m.Spec.MachineName == machine }); len(own) > 0 && !onlyCluster {
		return own, nil
	}
	return nil, badInputf("no Cluster or Machine %s in namespace %s has an upgrade; check the name, -n and --context", name, l.namespace)
}

// awaitsRetry spares the records of upgrades that have ended, for which nobody would try again.
func awaitsRetry(hop *inplacev1.MachineUpgrade, latest bool, upgrades []*inplacev1.ClusterUpgrade) bool {
	failed := hop.Status.Phase == inplacev1.MachineUpgradeFailed
	if !hop.DeletionTimestamp.IsZero() {
		return false
	}
	if machineupgrades.FromHook(hop) {
		return failed && latest
	}
	return slices.ContainsFunc(upgrades, func(u *inplacev1.ClusterUpgrade) bool {
		reverted := latest && hop.Status.Phase == inplacev1.MachineUpgradeSucceeded && slices.ContainsFunc(u.Status.Findings, func(f inplacev1.Finding) bool {
			return f.Check == "VersionReverted" && f.Object == "Machine/"+hop.Spec.MachineName
		})
		return underWay(u) && metav1.IsControlledBy(hop, u) && (failed || reverted)
	})
}
