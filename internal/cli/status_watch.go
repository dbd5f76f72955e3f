package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// watchCluster follows the upgrade that is under way or about to be. Failing that it shows how the last one ended,
// for whoever comes back too late.
func (p *plugin) watchCluster(ctx context.Context, l listing) error {
	if upgrade := atWork(l.upgrades); upgrade != nil {
		return p.follow(ctx, l.management, upgrade)
	}
	requests, err := l.requests(ctx, nil)
	if apierrors.IsForbidden(err) {
		p.err.Say(console.Yellow, "An annotation that the manager has yet to answer would be missed: %v", err)
	} else if err != nil {
		return err
	}
	past := where(l.upgrades, func(u *inplacev1.ClusterUpgrade) bool { return !u.Spec.DryRun })
	if len(past) > 0 && !slices.ContainsFunc(requests, func(r capi.Request) bool { return !spent(r, past) }) {
		return p.follow(ctx, l.management, slices.MaxFunc(past, byEnd))
	}

	p.err.Printf("Waiting for an upgrade %s.", l.scope())
	upgrade, err := l.awaitUpgrade(ctx)
	if err != nil {
		return err
	}
	return p.follow(ctx, l.management, upgrade)
}

// awaitUpgrade returns the first that is not in the listing.
func (l listing) awaitUpgrade(ctx context.Context) (*inplacev1.ClusterUpgrade, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for changes := l.watchClusterUpgrades(ctx); ; {
		select {
		case <-ctx.Done():
			return nil, errors.Wrap(context.Cause(ctx), "waiting for an upgrade")
		case n := <-changes:
			for _, u := range ofCluster(n.objects, l.cluster) {
				if !u.Spec.DryRun && !slices.ContainsFunc(l.upgrades, func(old *inplacev1.ClusterUpgrade) bool { return old.UID == u.UID }) {
					return u, nil
				}
			}
		}
	}
}

// watchList keeps the table up to date on a terminal. Anywhere else it adds to it, as kubectl does.
func (p *plugin) watchList(ctx context.Context, l listing, output *output) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		changes  = l.watchClusterUpgrades(ctx)
		known    = map[client.ObjectKey]*inplacev1.ClusterUpgrade{}
		drawing  = p.out.CanDraw() && !output.forPrograms()
		tick     = time.NewTicker(frameInterval)
		widths   console.Columns
		watching contact
	)
	defer tick.Stop()
	for p.out.Err() == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
			if drawing {
				p.out.Draw(p.overview(l, watching))
			}
		case n := <-changes:
			if text := watching.note(n.trouble); text != "" && !drawing {
				p.err.Printf("%s", text)
			}
			changed := where(ofCluster(n.objects, l.cluster), func(u *inplacev1.ClusterUpgrade) bool {
				before := known[client.ObjectKeyFromObject(u)]
				return before == nil || summaryOf(before) != summaryOf(u) || (output.forPrograms() && before.ResourceVersion != u.ResourceVersion)
			})
			if n.applyTo(known); drawing {
				l.upgrades = ofCluster(slices.Collect(maps.Values(known)), l.cluster)
			} else if err := p.printChanges(l, changed, output, &widths); err != nil {
				return err
			}
		}
	}
	return p.out.Err()
}

// summaryOf is what a row shows of an upgrade, apart from times.
func summaryOf(u *inplacev1.ClusterUpgrade) [4]string {
	return [4]string{u.Spec.Version, string(u.Status.Phase), u.Status.Progress, u.Status.Message}
}

func (p *plugin) printChanges(l listing, changed []*inplacev1.ClusterUpgrade, output *output, widths *console.Columns) error {
	if !output.forPrograms() && len(changed) > 0 {
		rows := l.columns(p.statusRows(changed))
		if len(*widths) > 0 {
			rows = rows[1:]
		}
		p.out.Print(widths.Align(rows)...)
		return nil
	}
	for _, u := range changed {
		if output.format == "yaml" {
			p.out.Printf("---")
		}
		if err := output.write(p.out, asKubectlPrints(u)); err != nil {
			return err
		}
	}
	return nil
}

// overview is the table, in which finished upgrades are the first to give way.
func (p *plugin) overview(l listing, watching contact) (lines []console.Line) {
	if watching.trouble != nil {
		lines = append(lines, console.Yellow.Linef("%s", watching.complaint()))
	}
	if len(l.upgrades) == 0 {
		return append(lines, console.Plain.Linef("There are no upgrades %s.", l.scope()))
	}
	_, height := p.out.Room()
	var rest []console.Line
	if room := height - len(lines) - 1; len(l.upgrades) > room {
		shown := max(room-1, 0)
		rest = append(rest, console.Faint.Linef("and %d more", len(l.upgrades)-shown))
		stalled := func(u *inplacev1.ClusterUpgrade) bool { return u.Status.Phase == inplacev1.ClusterUpgradeStalled }
		l.upgrades = slices.Concat(where(l.upgrades, stalled),
			where(l.upgrades, func(u *inplacev1.ClusterUpgrade) bool { return !stalled(u) && !finished(u) }), where(l.upgrades, finished))[:shown]
	}
	return slices.Concat(lines, l.table(p.statusRows(l.upgrades)), rest)
}
