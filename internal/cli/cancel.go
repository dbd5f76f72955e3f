package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

func (p *plugin) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel CLUSTER",
		Short: "Stop a Cluster's upgrade as soon as that is safe",
		Long: `Stop a Cluster's upgrade as soon as that is safe, and withdraw any that waits behind it.

This removes the version annotation from the Cluster or its infrastructure cluster, and deletes a
ClusterUpgrade that did not come from one. A node whose upgrade has started finishes or rolls back, and
a control plane that is inside its hop finishes that hop. No Machine is replaced, and none goes back.`,
		Example:           "  PLUGIN cancel prod",
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	force := cmd.Flags().Bool("force", false, "Withdraw a request even though a tool such as Flux applies it, and may put it back")
	further := cmd.Flags().StringSlice("version-annotations", nil, "The further annotation `KEYS` that the manager was given with this flag")
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		l, err := p.list(ctx, args[0], false)
		if err != nil {
			return err
		}
		w, err := l.withdrawal(ctx, *further)
		if err != nil {
			return err
		}
		if applied := w.applied(); applied != "" && !*force {
			return errors.Errorf("%s, which would put it back and so start the upgrade again. Take the request out of Git, or suspend that tool and add --force", applied)
		}
		if err := p.withdraw(ctx, l, w); err != nil {
			return err
		}
		if upgrade := atWork(l.upgrades); upgrade != nil {
			p.sayWhatFinishes(ctx, l, upgrade)
		}
		return nil
	})
	return cmd
}

// withdrawal is all that asks for an upgrade of a Cluster.
type withdrawal struct {
	annotations []capi.Request
	written     []*inplacev1.ClusterUpgrade
}

func (l listing) withdrawal(ctx context.Context, further []string) (w withdrawal, _ error) {
	active := where(l.upgrades, underWay)
	w.written = where(active, func(u *inplacev1.ClusterUpgrade) bool { return !fromAnnotation(u) })
	onlyWritten := len(active) > 0 && len(w.written) == len(active)

	// Whoever may cancel what they wrote need not be allowed to read the infrastructure cluster, and may have
	// named a Cluster that does not exist.
	requests, err := l.requests(ctx, further)
	if excused := onlyWritten && (apierrors.IsForbidden(err) || isBadInput(err)); err != nil && !excused {
		return w, err
	}
	w.annotations = where(requests, func(r capi.Request) bool { return !spent(r, l.upgrades) })
	for _, u := range active {
		asked := slices.ContainsFunc(requests, func(r capi.Request) bool { return answers(u, r) })
		if fromAnnotation(u) && !asked && !stopping(u) {
			return w, errors.Errorf("ClusterUpgrade %s came from an annotation that is not there. Either it was just removed, which cancels, "+
				"or it has another key: give that with --version-annotations", u.Name)
		}
	}
	if len(active)+len(w.annotations) == 0 {
		return w, errors.Errorf("no upgrade %s is under way", l.scope())
	}
	return w, nil
}

// applied says which request a field manager would put back, if any.
func (w withdrawal) applied() string {
	for _, r := range w.annotations {
		if by := capi.Appliers(r.On, "metadata", "annotations", r.Annotation); len(by) > 0 {
			return fmt.Sprintf("the annotation on %s is applied by %s", capi.ID(r.On), by[0])
		}
	}
	for _, u := range w.written {
		if by := capi.Appliers(u, "spec", "version"); len(by) > 0 && u.DeletionTimestamp.IsZero() {
			return fmt.Sprintf("ClusterUpgrade %s is applied by %s", u.Name, by[0])
		}
	}
	return ""
}

// withdraw ends with the upgrade that is at work. Should it fail half-way, none that waits then gets its turn.
func (p *plugin) withdraw(ctx context.Context, l listing, w withdrawal) error {
	working := atWork(l.upgrades)
	for _, last := range []bool{false, true} {
		for _, u := range slices.Backward(where(w.written, func(u *inplacev1.ClusterUpgrade) bool { return (u == working) == last })) {
			if err := l.deleteExactly(ctx, u); err != nil {
				return errors.Wrapf(err, "deleting ClusterUpgrade %s", u.Name)
			}
			p.out.Printf("Deleted ClusterUpgrade %s.", u.Name)
		}
		for _, r := range where(w.annotations, func(r capi.Request) bool { return (working != nil && answers(working, r)) == last }) {
			id, patch := capi.ID(r.On), fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, r.Annotation)
			if err := l.Patch(ctx, r.On, client.RawPatch(types.MergePatchType, patch)); err != nil {
				return errors.Wrapf(err, "removing the annotation %s from %s", r.Annotation, id)
			}
			p.out.Printf("Removed the annotation %s from %s.", r.Annotation, id)
		}
	}
	if len(w.written)+len(w.annotations) == 0 {
		p.out.Printf("The upgrade is being cancelled already.")
	}
	return nil
}

func (p *plugin) sayWhatFinishes(ctx context.Context, l listing, upgrade *inplacev1.ClusterUpgrade) {
	at, err := l.locate(ctx, upgrade)
	switch {
	case err != nil:
		p.out.Say(console.Plain, "A node whose upgrade has started finishes or rolls back, and a control plane that is inside its hop finishes that hop.")
	case at.controlPlaneHop != "":
		p.out.Say(console.Plain, "The control plane still finishes its hop to %s, since API servers must not stay on different versions. Then the upgrade stops.", at.controlPlaneHop)
		if upgrade.Spec.Suspend && len(at.notUpgraded) > 0 {
			p.out.Say(console.Yellow, "It is suspended, so the hop goes on only after %s, and the Cluster stays held until then.", p.command("resume", l.cluster))
		}
	case len(at.committed) > 0:
		p.out.Say(console.Plain, "%s Then the upgrade stops, and upgraded Machines keep their version.", stillFinish(at.committed))
	default:
		p.out.Say(console.Plain, "No node is in the middle of its upgrade. A drain stops, and upgraded Machines keep their version.")
	}
	p.sayHowToFollow(l.cluster)
}
