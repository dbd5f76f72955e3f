package cli

import (
	"context"

	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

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
