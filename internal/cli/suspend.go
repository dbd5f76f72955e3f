package cli

import (
	"context"

	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

func forceFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false, "Write the field even though a tool such as Flux applies it, and may put it back")
}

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
		p.out.Say(console.Plain, "Follow it with %s.", p.command("status", l.cluster, "--watch"))
		return nil
	})
	return cmd
}

func (p *plugin) ignoreWindowsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ignore-windows CLUSTER",
		Short: "Let an urgent upgrade go on outside the policy's windows",
		Long: `Let an urgent upgrade go on outside the policy's windows.

This holds for the rest of that one upgrade, or until --undo. Checks, approvals and the pace still apply.`,
		Example: `  PLUGIN ignore-windows prod
  PLUGIN ignore-windows prod --undo`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	undo, force := cmd.Flags().Bool("undo", false, "Keep to the windows again"), forceFlag(cmd)
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		l, upgrade, err := p.upgradeAtWork(ctx, args[0])
		if err != nil {
			return err
		}
		return p.ignoreWindows(ctx, l.management, upgrade, !*undo, *force)
	})
	return cmd
}

func (p *plugin) ignoreWindows(ctx context.Context, m *management, upgrade *inplacev1.ClusterUpgrade, ignore, force bool) error {
	if upgrade.Spec.IgnoreWindows != ignore {
		if err := m.setSwitch(ctx, upgrade, "ignoreWindows", ignore, force); err != nil {
			return err
		}
	}
	if ignore {
		p.out.Say(console.Plain, "ClusterUpgrade %s ignores the windows: machines start as soon as checks and approvals allow.", upgrade.Name)
		p.remindOfSuspend(upgrade)
	} else {
		p.out.Say(console.Plain, "ClusterUpgrade %s keeps to the windows. Machines in flight finish, and so does a control plane that is inside its hop.", upgrade.Name)
	}
	return nil
}

func (p *plugin) remindOfSuspend(upgrade *inplacev1.ClusterUpgrade) {
	if upgrade.Spec.Suspend {
		p.out.Say(console.Yellow, "It is suspended, so nothing starts before %s.", p.command("resume", upgrade.Spec.ClusterName))
	}
}
