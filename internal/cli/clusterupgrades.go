package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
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

// stopping reports whether the upgrade has been told to stop. Of a withdrawn annotation, only the message tells.
func stopping(u *inplacev1.ClusterUpgrade) bool {
	return !u.DeletionTimestamp.IsZero() || u.Spec.Abandon != "" || strings.HasPrefix(u.Status.Message, "Cancelling")
}

func byEnd(a, b *inplacev1.ClusterUpgrade) int {
	return a.Status.FinishedAt.Compare(b.Status.FinishedAt.Time)
}

// writePatience bounds a write that Ctrl-C must not cut short.
const writePatience = 15 * time.Second

func (m *management) newUpgrade(spec inplacev1.ClusterUpgradeSpec) *inplacev1.ClusterUpgrade {
	return &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Labels: map[string]string{clusterv1.ClusterNameLabel: spec.ClusterName}},
		Spec:       spec,
	}
}

// createUpgrade waits for the answer even after Ctrl-C, or nobody would know whether the object exists.
func (m *management) createUpgrade(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writePatience)
	defer cancel()
	// An older CRD would otherwise drop dryRun, pools or skip, and leave a request to upgrade everything.
	return explainKind(m.Create(ctx, upgrade, client.FieldValidation(metav1.FieldValidationStrict)), "creating", "ClusterUpgrade")
}
