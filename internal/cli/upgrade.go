package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func (p *plugin) upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade CLUSTER --to VERSION",
		Short: "Show the plan, ask, start the upgrade and follow it",
		Long: `Show the plan, ask, start the upgrade and follow it.

The version and the stops that were shown are those that the upgrade takes. If an upgrade to that
version is under way already, it is followed instead, and gets what --approve and --ignore-windows give.
Ctrl-C only detaches: the manager goes on.

The exit code is 0 once the upgrade has succeeded, and 1 if it is blocked, declined or cancelled.
A stalled upgrade is followed further, since most go on once their cause is removed.`,
		Example: `  PLUGIN upgrade prod --to v1.34.3
  PLUGIN upgrade prod --to v1.34 --yes --timeout 2h
  PLUGIN upgrade prod --only certificates`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	request := p.requestFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "Start without asking")
	detach := cmd.Flags().BoolP("detach", "d", false, "Return once the upgrade is requested")
	wait := cmd.Flags().Bool("wait", true, "Follow the upgrade to its end; --wait=false is --detach")
	timeout := timeoutFlag(cmd, "How long to plan and follow before detaching with an error")

	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		spec, err := request.spec(args[0])
		if err != nil {
			return err
		}
		m, err := p.connect()
		if err != nil {
			return err
		}
		ctx, cancel := timeout.limit(ctx)
		defer cancel()
		if err := m.defaultVersion(ctx, &spec); err != nil {
			return err
		}
		upgrade, _, err := p.alreadyUnderWay(ctx, m, spec)
		if err == nil && upgrade == nil {
			upgrade, err = p.start(ctx, m, spec, *yes)
		}
		switch {
		case err != nil || upgrade == nil:
			return err
		case *detach || !*wait:
			p.sayHowToFollow(spec.ClusterName)
			return nil
		default:
			return p.follow(ctx, m, upgrade)
		}
	})
	return cmd
}

// alreadyUnderWay returns the upgrade to that version if there is one, and all of the Cluster's. It refuses to queue
// behind another, after which the plan would no longer hold.
func (p *plugin) alreadyUnderWay(ctx context.Context, m *management, spec inplacev1.ClusterUpgradeSpec) (_ *inplacev1.ClusterUpgrade, all []*inplacev1.ClusterUpgrade, _ error) {
	all, err := m.clusterUpgrades(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	own := ofCluster(all, spec.ClusterName)
	same := atWork(where(own, func(u *inplacev1.ClusterUpgrade) bool {
		return leadsTo(u, spec.Version) && u.Spec.Only == spec.Only && !stopping(u)
	}))
	if same != nil {
		doing := "taking"
		if maintained(same.Spec.Only, same.Status.Hops) != "" {
			doing = "maintaining"
		}
		p.out.Say(console.Plain, "ClusterUpgrade %s is already %s Cluster %s %s.", same.Name, doing, spec.ClusterName, aimOf(same))
		if !sameSet(same.Spec.Pools, spec.Pools) || !sameSet(same.Spec.Skip, spec.Skip) {
			return nil, nil, errors.Errorf("its pools or skipped Machines are not those that you ask for. Follow it with %s, or end it with %s",
				p.command("status", spec.ClusterName, "--watch"), p.command("cancel", spec.ClusterName))
		}
		if len(spec.Via)+len(spec.IgnoreChecks)+len(spec.InfrastructureTemplates) > 0 || spec.PolicyName != "" {
			p.err.Say(console.Yellow, "It keeps the stops, the policy, the templates and the ignored checks that it has.")
		}
		return same, all, p.hasten(ctx, m, same, spec)
	}
	if other := atWork(own); other != nil && stopping(other) {
		return nil, nil, errors.Errorf("ClusterUpgrade %s %s is being cancelled. Wait for its end with %s, and then ask again",
			other.Name, aimOf(other), p.command("status", spec.ClusterName, "--watch"))
	} else if other != nil {
		return nil, nil, errors.Errorf("ClusterUpgrade %s %s has not ended. Wait for it with %s, or end it with %s",
			other.Name, aimOf(other), p.command("status", spec.ClusterName, "--watch"), p.command("cancel", spec.ClusterName))
	}
	return nil, all, nil
}

// hasten gives an upgrade under way what --approve and --ignore-windows would have given a new one.
func (p *plugin) hasten(ctx context.Context, m *management, upgrade *inplacev1.ClusterUpgrade, asked inplacev1.ClusterUpgradeSpec) error {
	if len(asked.Approved) > 0 {
		if err := p.approve(ctx, m, upgrade, asked.Approved); err != nil {
			return err
		}
	}
	if asked.IgnoreWindows {
		return p.ignoreWindows(ctx, m, upgrade, true, false)
	}
	return nil
}

func leadsTo(u *inplacev1.ClusterUpgrade, requested string) bool {
	minor, onlyMinor := version.ParseMinor(requested)
	reaches, err := version.Parse(target(u))
	return capi.Canonical(u.Spec.Version) == requested || (err == nil && (reaches.String() == requested || (onlyMinor && reaches.SameMinor(minor))))
}

// start returns nil if there is nothing to do.
func (p *plugin) start(ctx context.Context, m *management, spec inplacev1.ClusterUpgradeSpec, confirmed bool) (*inplacev1.ClusterUpgrade, error) {
	shown, err := p.dryRun(ctx, m, spec)
	if err != nil {
		return nil, err
	}
	shown.print(p.out, namesShown)
	switch {
	case shown.blocked():
		return nil, errSaid
	case len(shown.Hops) == 0 || p.out.Err() != nil:
		return nil, p.out.Err()
	}
	if err := m.checkApprovals(ctx, spec.ClusterName, shown.Hops, spec.Approved); err != nil {
		return nil, err
	}
	p.out.Printf("")
	if !confirmed {
		if err := p.confirmUpgrade(ctx, shown); err != nil {
			return nil, err
		}
	}

	// Pinned, since a newer patch may appear at any moment. And the question may have stood for hours.
	spec.Version, spec.Via = shown.Version, shown.stops()
	upgrade, all, err := p.alreadyUnderWay(ctx, m, spec)
	if err != nil || upgrade != nil {
		return upgrade, err
	}
	upgrade = m.newUpgrade(spec)
	// The name that the annotation would give. Of two people who start at once, one is so refused.
	upgrade.Name = clusterupgrades.FreeName(spec.ClusterName, spec.Version, values(all))
	upgrade.Labels[inplacev1.FromPluginLabel] = "true"
	if err := m.createUpgrade(ctx, upgrade); err != nil {
		return nil, err
	}
	p.out.Printf("Created ClusterUpgrade %s.", upgrade.Name)
	return upgrade, nil
}

func (p *plugin) confirmUpgrade(ctx context.Context, shown forecast) error {
	verb := "Upgrade"
	if maintained(shown.only, shown.Hops) != "" {
		verb = "Maintain"
	}
	answer, err := p.ask(ctx, fmt.Sprintf("%s Cluster %s/%s %s? [y/N]", verb, shown.namespace, shown.cluster, aim(shown.only, shown.Hops, shown.Version)))
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("there is no answer on standard input, so nothing was started; --yes starts without asking")
	case err == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)):
		return nil
	}
	p.err.Printf("Nothing was started.")
	if err != nil {
		return err
	}
	return errSaid
}
