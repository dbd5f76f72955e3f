package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

func (p *plugin) abandonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abandon CLUSTER",
		Short: "Give an upgrade up where it stands, though Cluster API may then REPLACE Machines",
		Long: `Give an upgrade up where it stands. This is the last resort when a cancel cannot end it, as after the loss
of a control-plane node.

Inside the control plane's hop, Cluster API then REPLACES the control-plane Machines that were not
upgraded, and their disks are lost. With a ClusterClass, while the Cluster is held, it also REPLACES
every Machine whose template the class changes, workers too. Otherwise it is a cancel. It cannot be
taken back.`,
		Example: `  PLUGIN abandon prod
  PLUGIN abandon prod --confirm prod`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	confirmation := cmd.Flags().String("confirm", "", "The Cluster's `NAME` once more, instead of typing it when asked")
	completeFlag(cmd, "confirm", cobra.NoFileCompletions)
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		l, err := p.list(ctx, args[0], false)
		if err != nil {
			return err
		}
		upgrade := atWork(l.upgrades)
		switch {
		case upgrade == nil:
			return errors.Errorf("no upgrade %s is under way", l.scope())
		case upgrade.Spec.Abandon != "":
			p.out.Printf("ClusterUpgrade %s is being abandoned already.", upgrade.Name)
			return nil
		}
		if err := p.explainAbandon(ctx, l, upgrade); err != nil {
			return err
		}
		if err := p.confirmAbandon(ctx, l.cluster, *confirmation); err != nil {
			return err
		}
		// With the UID, the write cannot reach a later upgrade of the same name.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"abandon":%q}}`, upgrade.UID, l.cluster)
		if err := l.Patch(ctx, upgrade, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return errors.Wrapf(err, "abandoning ClusterUpgrade %s", upgrade.Name)
		}
		p.out.Say(console.Plain, "ClusterUpgrade %s is being abandoned. Follow it with %s.", upgrade.Name, p.command("status", l.cluster, "--watch"))
		return nil
	})
	return cmd
}

func (p *plugin) explainAbandon(ctx context.Context, l listing, upgrade *inplacev1.ClusterUpgrade) error {
	at, err := l.locate(ctx, upgrade)
	if err != nil {
		return err
	}
	p.out.Say(console.Plain, "ClusterUpgrade %s is %s: %s", upgrade.Name, upgrade.Status.Phase, upgrade.Status.Message)
	if at.controlPlaneHop != "" && len(at.notUpgraded) > 0 {
		p.out.Say(console.Red, "It is inside the control plane's hop to %s. Cluster API will REPLACE the control-plane Machines that are not upgraded, "+
			"and their disks will be lost: %s.", at.controlPlaneHop, strings.Join(at.notUpgraded, ", "))
	} else {
		p.out.Say(console.Yellow, "As it stands, an abandon is a cancel that does not wait for a lost node. Should it get inside the control plane's hop first, "+
			"Cluster API will REPLACE the control-plane Machines that are not upgraded, and their disks will be lost.")
	}
	// Whether the Cluster is held may change while the question stands.
	if at.hasClass {
		p.out.Say(console.Red, "The Cluster has a ClusterClass. If it is held when you abandon, Cluster API will REPLACE every Machine whose template the class changes, "+
			"workers and upgraded Machines too, and their disks will be lost.")
	}
	p.out.Say(console.Plain, "This cannot be taken back. %s replaces nothing.", p.command("cancel", l.cluster))
	return p.out.Err()
}

func (p *plugin) confirmAbandon(ctx context.Context, cluster, given string) (err error) {
	if given == "" {
		given, err = p.ask(ctx, "To abandon the upgrade, type the Cluster's name:")
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("there is no answer on standard input, so nothing was changed; --confirm takes the Cluster's name")
	case err == nil && given != cluster:
		return errors.Errorf("%q is not the Cluster's name, so nothing was changed", given)
	default:
		return err
	}
}
