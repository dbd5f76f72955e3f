package metrics

import (
	"cmp"
	"context"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// fleet is what the caches have of this manager's Clusters, without dry runs.
type fleet struct {
	sites         map[client.ObjectKey]*site
	clusterPhases map[inplacev1.ClusterUpgradePhase]int
	machinePhases map[inplacev1.MachineUpgradePhase]int
}

// site is one Cluster with its objects.
type site struct {
	// cluster is nil if a request names one that does not exist, and stalls for it.
	cluster      *clusterv1.Cluster
	unfinished   []*inplacev1.ClusterUpgrade
	controlPlane []*metav1.PartialObjectMetadata
}

// observe reads each kind once, and only in the form in which the controllers watch it: another would start an informer.
func (r *reporter) observe(ctx context.Context) (*fleet, error) {
	var (
		clusters clusterv1.ClusterList
		upgrades inplacev1.ClusterUpgradeList
		turns    inplacev1.MachineUpgradeList
		machines metav1.PartialObjectMetadataList
	)
	machines.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineList"))
	if err := cmp.Or(r.cached.List(ctx, &clusters), r.cached.List(ctx, &upgrades), r.cached.List(ctx, &turns),
		r.cached.List(ctx, &machines, client.HasLabels{clusterv1.MachineControlPlaneLabel})); err != nil {
		return nil, errors.Wrap(err, "reading the caches")
	}

	f := &fleet{sites: map[client.ObjectKey]*site{}, clusterPhases: map[inplacev1.ClusterUpgradePhase]int{}, machinePhases: map[inplacev1.MachineUpgradePhase]int{}}
	exists := map[client.ObjectKey]bool{}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		key := client.ObjectKeyFromObject(cluster)
		if exists[key] = true; capi.Watched(cluster, r.watchFilter) {
			f.sites[key] = &site{cluster: cluster}
		}
	}
	for i := range upgrades.Items {
		upgrade := &upgrades.Items[i]
		key := client.ObjectKey{Namespace: upgrade.Namespace, Name: upgrade.Spec.ClusterName}
		// One that has an owner has had its Cluster, and only awaits the garbage collector.
		if !exists[key] && f.sites[key] == nil && len(upgrade.OwnerReferences) == 0 {
			f.sites[key] = &site{}
		}
		if s := f.sites[key]; s != nil && !upgrade.Spec.DryRun {
			if f.clusterPhases[phaseOf(upgrade)]++; upgrade.Status.FinishedAt.IsZero() {
				s.unfinished = append(s.unfinished, upgrade)
			}
		}
	}
	for i := range turns.Items {
		if m := &turns.Items[i]; f.sites[client.ObjectKey{Namespace: m.Namespace, Name: m.Spec.ClusterName}] != nil && !m.Spec.DryRun {
			f.machinePhases[m.Status.Phase]++
		}
	}
	for i := range machines.Items {
		machine := &machines.Items[i]
		if s := f.sites[client.ObjectKey{Namespace: machine.Namespace, Name: machine.Labels[clusterv1.ClusterNameLabel]}]; s != nil && machine.DeletionTimestamp.IsZero() {
			s.controlPlane = append(s.controlPlane, machine)
		}
	}
	return f, nil
}

// phaseOf counts a request that has no status yet as waiting.
func phaseOf(upgrade *inplacev1.ClusterUpgrade) inplacev1.ClusterUpgradePhase {
	return cmp.Or(upgrade.Status.Phase, inplacev1.ClusterUpgradeWaiting)
}
