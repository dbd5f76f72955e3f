package cli

import (
	"context"

	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

func (p *plugin) suspendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suspend CLUSTER",
		Short: "Let the machines in flight finish, and start no more until a resume",
		Long: `Let the machines in flight finish, and start no more until a resume.

Inside a hop of the control plane the Cluster stays held meanwhile, so that Cluster API neither scales
nor heals it. Anywhere else it is not held.`,
		Example:           "  PLUGIN suspend prod",
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	force := forceFlag(cmd)
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		l, upgrade, err := p.upgradeAtWork(ctx, args[0])
		if err != nil {
			return err
		}
		if upgrade.Spec.Suspend {
			p.out.Printf("ClusterUpgrade %s is suspended already.", upgrade.Name)
		} else if err := l.setSwitch(ctx, upgrade, "suspend", true, *force); err != nil {
			return err
		} else {
			p.out.Printf("Suspended ClusterUpgrade %s.", upgrade.Name)
		}
		p.sayWhereItStops(ctx, l, upgrade)
		p.out.Say(console.Plain, "Let it go on with %s.", p.command("resume", l.cluster))
		return nil
	})
	return cmd
}

func (p *plugin) sayWhereItStops(ctx context.Context, l listing, upgrade *inplacev1.ClusterUpgrade) {
	at, err := l.locate(ctx, upgrade)
	switch {
	case err != nil:
		p.out.Say(console.Plain, "Machines in flight finish, and no other starts. Inside a hop of the control plane, the Cluster stays held.")
	case len(at.inFlight) > 0:
		p.out.Say(console.Plain, "%s No other starts.", stillFinish(at.inFlight))
	default:
		p.out.Say(console.Plain, "No machine is in flight, and none starts.")
	}
	if at.controlPlaneHop != "" && len(at.notUpgraded) > 0 {
		p.out.Say(console.Yellow, "Until the control plane has finished its hop to %s, the Cluster stays held: Cluster API neither scales nor heals it.", at.controlPlaneHop)
	}
}

func (p *plugin) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "resume CLUSTER",
		Short:             "Let a suspended upgrade go on",
		Example:           "  PLUGIN resume prod",
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	force := forceFlag(cmd)
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		l, upgrade, err := p.upgradeAtWork(ctx, args[0])
		if err != nil {
			return err
		}
		if !upgrade.Spec.Suspend {
			p.out.Printf("ClusterUpgrade %s is not suspended.", upgrade.Name)
		} else if err := l.setSwitch(ctx, upgrade, "suspend", false, *force); err != nil {
			return err
		} else {
			p.out.Say(console.Plain, "Resumed ClusterUpgrade %s. Machines start again, as far as checks, approvals and windows allow.", upgrade.Name)
		}
		p.sayHowToFollow(l.cluster)
		return nil
	})
	return cmd
}
