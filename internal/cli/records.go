package cli

import (
	"cmp"
	"context"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// clusterUpgrades lists those of a Cluster, or of all if its name is empty.
func (m *management) clusterUpgrades(ctx context.Context, cluster string) ([]*inplacev1.ClusterUpgrade, error) {
	list := &inplacev1.ClusterUpgradeList{}
	if err := m.List(ctx, list, client.InNamespace(m.namespace)); err != nil {
		return nil, explainKind(err, "listing", "ClusterUpgrade")
	}
	return ofCluster(pointers(list.Items), cluster), nil
}

// ofCluster keeps the upgrades of each Cluster together, the newest last. It goes by the spec and not by a label,
// which one written by hand may not have yet.
func ofCluster(upgrades []*inplacev1.ClusterUpgrade, cluster string) []*inplacev1.ClusterUpgrade {
	upgrades = where(upgrades, func(u *inplacev1.ClusterUpgrade) bool { return cluster == "" || u.Spec.ClusterName == cluster })
	slices.SortFunc(upgrades, func(a, b *inplacev1.ClusterUpgrade) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Spec.ClusterName, b.Spec.ClusterName),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Name, b.Name))
	})
	return upgrades
}

func finished(u *inplacev1.ClusterUpgrade) bool { return !u.Status.FinishedAt.IsZero() }

func underWay(u *inplacev1.ClusterUpgrade) bool { return !finished(u) && !u.Spec.DryRun }

// atWork returns the one of a Cluster's upgrades for which the others wait, or nil if none is under way.
func atWork(upgrades []*inplacev1.ClusterUpgrade) *inplacev1.ClusterUpgrade {
	upgrades = where(upgrades, underWay)
	if len(upgrades) == 0 {
		return nil
	}
	for _, shows := range []func(*inplacev1.ClusterUpgrade) bool{
		func(u *inplacev1.ClusterUpgrade) bool { return !u.Status.StartedAt.IsZero() },
		func(u *inplacev1.ClusterUpgrade) bool { return u.Status.Progress != "" && !queued(u) },
	} {
		if i := slices.IndexFunc(upgrades, shows); i >= 0 {
			return upgrades[i]
		}
	}
	return upgrades[0]
}

func queued(u *inplacev1.ClusterUpgrade) bool {
	return slices.ContainsFunc(u.Status.Findings, func(f inplacev1.Finding) bool { return f.Check == "AnotherUpgrade" })
}

func fromAnnotation(u *inplacev1.ClusterUpgrade) bool {
	return u.Labels[inplacev1.FromAnnotationLabel] == "true"
}

// target is the full version once that is known.
func target(u *inplacev1.ClusterUpgrade) string { return cmp.Or(u.Status.Version, u.Spec.Version) }

// machineUpgrades lists those of a Cluster, or of all if its name is empty.
func (m *management) machineUpgrades(ctx context.Context, cluster string) ([]*inplacev1.MachineUpgrade, error) {
	list := &inplacev1.MachineUpgradeList{}
	options := []client.ListOption{client.InNamespace(m.namespace)}
	if cluster != "" {
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})
	}
	if err := m.List(ctx, list, options...); err != nil {
		return nil, explainKind(err, "listing", "MachineUpgrade")
	}
	return pointers(list.Items), nil
}

// newestOfEach returns the latest hop of each Machine, by the Machine's name.
func newestOfEach(all []*inplacev1.MachineUpgrade) map[string]*inplacev1.MachineUpgrade {
	newest := map[string]*inplacev1.MachineUpgrade{}
	for _, m := range all {
		if other := newest[m.Spec.MachineName]; other == nil || newer(m, other) {
			newest[m.Spec.MachineName] = m
		}
	}
	return newest
}

func newer(a, b *inplacev1.MachineUpgrade) bool {
	if a.Spec.DryRun != b.Spec.DryRun {
		return b.Spec.DryRun
	}
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order > 0
	}
	// Timestamps have whole seconds. What is no version counts as the oldest.
	first, _ := version.Parse(a.Spec.Version)
	second, _ := version.Parse(b.Spec.Version)
	return first.Compare(second) > 0
}

// deleteExactly spares a later object of the same name.
func (m *management) deleteExactly(ctx context.Context, object client.Object) error {
	return client.IgnoreNotFound(m.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

func values[T any](items []*T) []T {
	all := make([]T, len(items))
	for i, item := range items {
		all[i] = *item
	}
	return all
}

func where[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}
