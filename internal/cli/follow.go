package cli

import (
	"context"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// frameInterval bounds the cost of drawing however much happens, and is how soon a resize is noticed.
const frameInterval = 200 * time.Millisecond

// follow shows an upgrade until it ends, and fails unless it has succeeded.
func (p *plugin) follow(ctx context.Context, m *management, upgrade *inplacev1.ClusterUpgrade) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		cluster  = upgrade.Spec.ClusterName
		upgrades = m.watchClusterUpgrades(ctx, named(upgrade.Name))
		machines = m.watchMachineUpgrades(ctx, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})
		hooks    = m.watchHookRuns(ctx, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})
		shown    = p.newProgress(upgrade)
		tick     = time.NewTicker(frameInterval)
	)
	defer tick.Stop()
	for gone := false; !gone && !finished(shown.upgrade) && p.out.Err() == nil; {
		select {
		case <-ctx.Done():
			shown.keep()
			p.err.Say(console.Yellow, "Detached. The upgrade goes on: follow it with %s, or stop it with %s.",
				p.command("status", cluster, "--watch"), p.command("cancel", cluster))
			return context.Cause(ctx)
		case <-tick.C:
			shown.draw()
		case n := <-upgrades:
			shown.noteContact(n.trouble)
			latest, _ := n.about(shown.upgrade)
			gone = n.gone(latest)
			shown.noteUpgrade(latest)
		case n := <-machines:
			if apierrors.IsForbidden(n.trouble) && !shown.blind {
				shown.blind = true
				shown.say(console.Yellow, "The machines cannot be shown as they change: "+n.trouble.Error())
			}
			shown.noteMachines(n)
		case n := <-hooks:
			shown.noteHooks(n)
		}
	}
	if p.out.Err() != nil {
		return p.out.Err()
	}
	// The watches keep no order. The end is known, and is not put in doubt for want of the machines' last changes.
	if all, err := m.machineUpgrades(ctx, cluster); err == nil {
		shown.noteMachines(news[*inplacev1.MachineUpgrade]{objects: all, complete: true})
	}
	if len(shown.hooks) > 0 {
		if all, err := m.hookRuns(ctx); err == nil {
			shown.noteHooks(news[*inplacev1.HookRun]{objects: all})
		}
	}
	shown.keep()
	return p.conclude(shown.upgrade)
}

// conclude says how an upgrade has ended.
func (p *plugin) conclude(upgrade *inplacev1.ClusterUpgrade) error {
	status := upgrade.Status
	switch {
	case !finished(upgrade):
		return errors.Errorf("ClusterUpgrade %s was deleted, which cancels it", upgrade.Name)
	case status.Phase != inplacev1.ClusterUpgradeSucceeded:
		return errors.Errorf("ClusterUpgrade %s was cancelled. %s", upgrade.Name, status.Message)
	}
	if len(status.Findings) > 0 {
		p.out.Printf("")
		printFindings(p.out, status.Findings)
	}
	p.out.Printf("")
	work := "upgrade of"
	if maintained(upgrade.Spec.Only, status.Hops) != "" {
		work = "work on"
	}
	p.out.Say(console.Green, "The %s Cluster %s %s succeeded in %s.", work, upgrade.Spec.ClusterName, aimOf(upgrade), took(upgrade))
	return nil
}

// took counts from the request, and so with the checks and the staging.
func took(upgrade *inplacev1.ClusterUpgrade) string {
	return span(upgrade.Status.FinishedAt.Sub(upgrade.CreationTimestamp.Time))
}
