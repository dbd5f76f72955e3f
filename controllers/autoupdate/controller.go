// Package autoupdate turns a catalog's automatic rules into ClusterUpgrades, a few at a time.
package autoupdate

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/updates"
)

// Reconciler creates the ClusterUpgrade of each automatic update that is due.
type Reconciler struct {
	// Client, and that of Policies, must read from the API server and not from a cache.
	Client   client.Client
	Policies *policy.Resolver

	// Limit is how many automatic updates may run at once.
	Limit uint

	// Namespace is the only one to work in, if any.
	Namespace, WatchFilter string

	// VersionAnnotations count as ours, besides our own.
	VersionAnnotations []string

	cached client.Client
	events events.EventRecorder
	known  memory

	// starting is held from counting the updates that run until the next is created.
	starting sync.Mutex
}

// Reconcile looks at one Cluster. Caches can only say that nothing starts: what starts is decided again without them.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if err := r.closeRecords(ctx, req.NamespacedName); err != nil {
		return outcome.Outcome{}.Result(err)
	}
	facts, err := r.glance(ctx, req.NamespacedName)
	next, found := r.choose(facts)
	if found && next.Wait.Reason == "" {
		r.starting.Lock()
		defer r.starting.Unlock()
		facts, err = r.observe(ctx, req.NamespacedName, next)
		next, found = r.choose(facts)
	}

	switch {
	case !found:
		return ctrl.Result{}, err
	case next.Wait.Reason == "":
		return ctrl.Result{}, r.create(ctx, facts, next)
	}
	if r.known.isNews(req.NamespacedName, next) {
		r.events.Eventf(facts.Cluster, nil, corev1.EventTypeNormal, next.Wait.Reason, "UpdateAutomatically",
			"The update to %s waits. %s", next.Rule.To, outcome.OneLine(next.Wait.Message))
	}
	// Windows open on the minute, and no watch reports that.
	return ctrl.Result{RequeueAfter: facts.Now.Truncate(outcome.Idle).Add(outcome.Idle).Sub(facts.Now)}, nil
}

// choose returns the automatic update that is due or, failing that, one that waits. It is pure.
func (r *Reconciler) choose(facts *updates.Facts) (_ updates.Offer, found bool) {
	if facts == nil {
		return updates.Offer{}, false
	}
	offers := slices.DeleteFunc(facts.Offers(), func(o updates.Offer) bool { return !o.Automatic })
	// A rule's upgrade speaks for itself, and its end wakes us.
	if len(offers) == 0 || slices.ContainsFunc(facts.Upgrades, func(u inplacev1.ClusterUpgrade) bool {
		return controllerutil.ContainsFinalizer(&u, inplacev1.RuleFinalizer)
	}) {
		return updates.Offer{}, false
	}
	due := slices.IndexFunc(offers, func(o updates.Offer) bool { return o.Wait.Reason == "" })
	if due < 0 {
		return offers[len(offers)-1], true
	}
	if updates.Running(facts.Fleet) >= r.Limit {
		offers[due].Wait = updates.Wait{Reason: "TooManyUpdates", Message: fmt.Sprintf(
			"The manager's --max-automatic-updates allows %d at once. It starts once a ClusterUpgrade with the label %s has ended.", r.Limit, inplacev1.FromRuleLabel)}
	}
	return offers[due], true
}

func (r *Reconciler) create(ctx context.Context, facts *updates.Facts, offer updates.Offer) error {
	cluster, to := facts.Cluster, string(offer.Rule.To)
	var taken inplacev1.ClusterUpgradeList
	if err := r.Client.List(ctx, &taken, client.InNamespace(cluster.Namespace)); err != nil {
		return errors.Wrap(err, "listing ClusterUpgrades")
	}
	upgrade := &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:  cluster.Namespace,
			Name:       clusterupgrades.FreeName(cluster.Name, to, taken.Items),
			Labels:     map[string]string{clusterv1.ClusterNameLabel: cluster.Name, inplacev1.FromRuleLabel: "true"},
			Finalizers: []string{inplacev1.RuleFinalizer},
		},
		Spec: inplacev1.ClusterUpgradeSpec{ClusterName: cluster.Name, Version: to, Pools: offer.Pools, Rule: new(facts.Applied(offer))},
	}
	// A topology gives the version to every pool, also to one that is added meanwhile.
	if cluster.Spec.Topology.IsDefined() && offer.Pools[0] == facts.Pools[0].ID {
		upgrade.Spec.Pools = nil
	}
	if err := controllerutil.SetOwnerReference(cluster, upgrade, r.Client.Scheme()); err != nil {
		return err
	}

	logging.Action(ctx, "Creating", upgrade, "ReleaseCatalog", klog.KObj(facts.Catalog), "from", offer.Rule.From)
	if err := r.Client.Create(ctx, upgrade); err != nil {
		return errors.Wrapf(err, "creating ClusterUpgrade %s", upgrade.Name)
	}
	r.known.isNews(client.ObjectKeyFromObject(cluster), offer)
	r.events.Eventf(cluster, upgrade, corev1.EventTypeNormal, "AutomaticUpdate", "UpdateAutomatically",
		"%s has made %s, by its rule from %q to %s.", capi.ID(facts.Catalog), capi.ID(upgrade), offer.Rule.From, to)
	return nil
}
