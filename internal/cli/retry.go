package cli

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

func (p *plugin) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry (CLUSTER | MACHINE)",
		Short: "Try a Machine or a hook that has failed again, or all such of a Cluster",
		Long: `Try a Machine or a hook that has failed again, or all such of a Cluster.

This deletes the MachineUpgrade or HookRun and with it the log, so read that first. A node is then staged,
checked and backed up anew. Where a Cluster and a Machine share a name, write machine/NAME for the Machine.

An upgrade keeps the hooks, the drain and the approval that its policy had at the start. After correcting
those, add --reload-policy, which works with nothing failed too.`,
		Example: `  PLUGIN retry prod
  PLUGIN retry prod-cp-x7k2
  PLUGIN retry prod --reload-policy`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind, machineKind),
	}
	reload := cmd.Flags().Bool("reload-policy", false, "First have the whole upgrade take up its policy as it is now")
	cmd.RunE = p.run(func(ctx context.Context, args []string) error { return p.retry(ctx, args[0], *reload) })
	return cmd
}

func (p *plugin) retry(ctx context.Context, name string, reload bool) error {
	l, err := p.list(ctx, "", false)
	if err != nil {
		return err
	}
	chosen, err := l.choose(ctx, name)
	if err != nil {
		return err
	}
	upgrade := atWork(ofCluster(l.upgrades, chosen.cluster))
	if reload && upgrade == nil {
		return errors.Errorf("no upgrade of Cluster %s is under way to reload its policy", chosen.cluster)
	} else if reload {
		if err := p.reloadPolicy(ctx, l.management, upgrade); err != nil {
			return err
		}
	}

	latest := newestOfEach(chosen.turns)
	failed := where(chosen.turns, func(turn *inplacev1.MachineUpgrade) bool {
		return awaitsRetry(turn, turn == latest[turn.Spec.MachineName], l.upgrades)
	})
	for _, turn := range failed {
		if err := l.deleteExactly(ctx, turn); err != nil {
			return errors.Wrapf(err, "deleting MachineUpgrade %s", turn.Name)
		}
		p.out.Printf("Deleted MachineUpgrade %s. Machine %s is tried again, to %s.", turn.Name, turn.Spec.MachineName, turn.Spec.Version)
	}
	var hooks int
	if upgrade != nil {
		if hooks, err = p.retryHooks(ctx, l.management, upgrade, chosen.machine); err != nil {
			return err
		}
	}
	if len(failed)+hooks == 0 && !reload {
		return errors.Errorf("there is no failure to retry for %s. For what else an upgrade may wait for, see %s", name, p.command("status"))
	}
	if upgrade != nil {
		p.sayHowToFollow(chosen.cluster)
	}
	return nil
}

// choice is a Cluster or one of its Machines, with the MachineUpgrades.
type choice struct {
	cluster, machine string
	turns            []*inplacev1.MachineUpgrade
}

func (l listing) choose(ctx context.Context, name string) (choice, error) {
	all, err := l.machineUpgrades(ctx, "")
	if err != nil {
		return choice{}, err
	}
	machine, onlyMachine := withoutKind(name, "Machine")
	cluster, onlyCluster := withoutKind(name, "Cluster")
	own := where(all, func(m *inplacev1.MachineUpgrade) bool { return m.Spec.ClusterName == cluster })
	if !onlyMachine && (len(own) > 0 || len(ofCluster(l.upgrades, cluster)) > 0) {
		return choice{cluster: cluster, turns: slices.SortedStableFunc(slices.Values(own), inTurn)}, nil
	}
	if own := where(all, func(m *inplacev1.MachineUpgrade) bool { return m.Spec.MachineName == machine }); len(own) > 0 && !onlyCluster {
		return choice{cluster: own[0].Spec.ClusterName, machine: machine, turns: own}, nil
	}
	return choice{}, badInputf("no Cluster or Machine %s in namespace %s has an upgrade; check the name, -n and --context", name, l.namespace)
}

// awaitsRetry spares the records of upgrades that have ended, for which nobody would try again.
func awaitsRetry(turn *inplacev1.MachineUpgrade, latest bool, upgrades []*inplacev1.ClusterUpgrade) bool {
	failed := turn.Status.Phase == inplacev1.MachineUpgradeFailed
	if !turn.DeletionTimestamp.IsZero() {
		return false
	}
	if machineupgrades.FromHook(turn) {
		return failed && latest
	}
	return slices.ContainsFunc(upgrades, func(u *inplacev1.ClusterUpgrade) bool {
		reverted := latest && turn.Status.Phase == inplacev1.MachineUpgradeSucceeded && slices.ContainsFunc(u.Status.Findings, func(f inplacev1.Finding) bool {
			return f.Check == "VersionReverted" && f.Object == "Machine/"+turn.Spec.MachineName
		})
		return underWay(u) && metav1.IsControlledBy(turn, u) && (failed || reverted)
	})
}
