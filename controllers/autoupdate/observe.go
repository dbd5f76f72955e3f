package autoupdate

import (
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/updates"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// glance returns what the caches know, or nil if no rule can concern the Cluster.
func (r *Reconciler) glance(ctx context.Context, key client.ObjectKey) (*updates.Facts, error) {
	facts, err := r.read(ctx, r.cached, r.Policies.Cached(r.cached), key)
	if facts == nil {
		r.known.forget(key)
		return nil, err
	}
	if facts.Pools, err = r.pools(ctx, facts.Cluster); err != nil {
		return nil, err
	}
	// From here on the Cluster is known, so the end of an update that is counted below wakes it.
	if facts.Fleet, err = r.fleet(ctx, r.cached); err != nil {
		return nil, err
	}
	return facts, nil
}

// observe returns all the facts as the API server has them, or nil if no rule can concern the Cluster.
func (r *Reconciler) observe(ctx context.Context, key client.ObjectKey, due updates.Offer) (*updates.Facts, error) {
	facts, err := r.read(ctx, r.Client, r.Policies, key)
	if facts == nil {
		return nil, err
	}
	if facts.Snapshot, err = capi.Observe(ctx, r.Client, facts.Cluster); err != nil {
		return nil, err
	}
	facts.Pools = updates.Pools(facts.Snapshot)
	if facts.Rollouts, err = facts.Snapshot.Rollouts(ctx, r.Client, capi.HandBackTo{Version: version.MustParse(string(due.Rule.To))}); err != nil {
		return nil, err
	}
	if facts.Requests, err = capi.Requests(ctx, r.Client, facts.Cluster, r.VersionAnnotations); err != nil {
		return nil, err
	}
	if facts.Fleet, err = r.fleet(ctx, r.Client); err != nil {
		return nil, err
	}
	return facts, nil
}

// read returns nil unless the Cluster's policy sets autoUpdate and its catalog has an automatic rule.
func (r *Reconciler) read(ctx context.Context, c client.Reader, policies *policy.Resolver, key client.ObjectKey) (_ *updates.Facts, err error) {
	// ClusterUpgrades are read first: a cancelled one goes only after the Cluster declines its version.
	facts := &updates.Facts{Now: time.Now(), Cluster: &clusterv1.Cluster{}}
	if facts.Upgrades, err = upgradesOf(ctx, c, key); err != nil {
		return nil, err
	}
	if err := c.Get(ctx, key, facts.Cluster); err != nil || !capi.Watched(facts.Cluster, r.WatchFilter) || !facts.Cluster.DeletionTimestamp.IsZero() {
		return nil, errors.Wrap(client.IgnoreNotFound(err), "reading the Cluster")
	}
	if facts.Policy, err = policies.Choose(ctx, facts.Cluster, ""); err == nil && facts.Policy.AutoUpdate() {
		facts.Catalog, err = facts.Policy.Catalog(ctx)
	}
	if finding, isProblem := policy.AsFinding(err); isProblem {
		// Nothing shows that an update is due, so nothing is written. The plugin's status tells.
		ctrl.LoggerFrom(ctx).V(4).Info("No update rule can be found for the Cluster", "reason", finding.String())
		return nil, nil
	}
	if facts.Catalog == nil || !slices.ContainsFunc(facts.Catalog.Spec.Updates, func(rule inplacev1.UpdateRule) bool { return rule.Automatic != "" }) {
		return nil, err
	}
	return facts, nil
}

// upgradesOf goes by the spec, since a new ClusterUpgrade may lack the Cluster's label. They must not be changed.
func upgradesOf(ctx context.Context, c client.Reader, cluster client.ObjectKey) ([]inplacev1.ClusterUpgrade, error) {
	var list inplacev1.ClusterUpgradeList
	if err := c.List(ctx, &list, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, errors.Wrap(err, "listing ClusterUpgrades")
	}
	return slices.DeleteFunc(list.Items, func(u inplacev1.ClusterUpgrade) bool { return u.Spec.ClusterName != cluster.Name }), nil
}

func (r *Reconciler) fleet(ctx context.Context, c client.Reader) ([]inplacev1.ClusterUpgrade, error) {
	var list inplacev1.ClusterUpgradeList
	err := c.List(ctx, &list, client.InNamespace(r.Namespace), updates.FromRules, client.UnsafeDisableDeepCopy)
	return list.Items, errors.Wrap(err, "listing the automatic updates")
}
