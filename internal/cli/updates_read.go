package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/updates"
)

// ruledClusters returns the facts of each listed Cluster whose catalog has rules, and what may be missing among them.
// It takes a few requests for each namespace, however many Clusters there are.
func (l listing) ruledClusters(ctx context.Context) (ruled []updates.Facts, gaps []string, _ error) {
	var clusters clusterv1.ClusterList
	if err := l.List(ctx, &clusters, client.InNamespace(l.namespace)); err != nil {
		return nil, nil, errors.Wrap(client.IgnoreNotFound(err), "listing Clusters") // Without the kind, there are none.
	}
	slices.SortFunc(clusters.Items, func(a, b clusterv1.Cluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	lists := &selectingLists{Client: l.WithWatch, policies: map[string][]inplacev1.UpgradePolicy{}, catalogs: map[string][]inplacev1.ReleaseCatalog{}}
	resolver := &policy.Resolver{Client: lists, Namespace: policy.DefaultNamespace}
	for _, cluster := range where(pointers(clusters.Items), func(c *clusterv1.Cluster) bool { return l.cluster == "" || c.Name == l.cluster }) {
		facts, err := updates.Facts{Cluster: cluster}, error(nil)
		if facts.Policy, err = resolver.Choose(ctx, cluster, ""); err == nil {
			facts.Catalog, err = facts.Policy.Catalog(ctx)
		}
		switch finding, isProblem := policy.AsFinding(err); {
		case isProblem:
			gaps = append(gaps, finding.String())
		case err != nil:
			return nil, nil, err
		case facts.Catalog != nil && len(facts.Catalog.Spec.Updates) > 0:
			ruled = append(ruled, facts)
		}
	}
	if lists.forbidden {
		gaps = append(gaps, "You may not list the policies or catalogs in namespace "+policy.DefaultNamespace+".")
	}
	if len(ruled) == 0 {
		return nil, gaps, nil
	}
	return ruled, gaps, l.addPools(ctx, ruled)
}

// addPools adds each Cluster's pools and upgrades.
func (l listing) addPools(ctx context.Context, ruled []updates.Facts) error {
	var (
		controlPlanes controlplanev1.KubeadmControlPlaneList
		deployments   clusterv1.MachineDeploymentList
		sets          clusterv1.MachineSetList
		machines      clusterv1.MachineList
		machinePools  clusterv1.MachinePoolList
		fleet         inplacev1.ClusterUpgradeList
	)
	options := []client.ListOption{client.InNamespace(l.namespace)}
	if l.cluster != "" {
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: l.cluster})
	}
	for _, list := range []client.ObjectList{&controlPlanes, &deployments, &sets, &machines, &machinePools} {
		if err := l.List(ctx, list, options...); client.IgnoreNotFound(err) != nil {
			return errors.Wrap(err, "listing pools and Machines")
		}
	}
	err := l.List(ctx, &fleet, updates.FromRules)
	if apierrors.IsForbidden(err) { // A tenant learns of others' stalls from the Cluster's events.
		err = l.List(ctx, &fleet, updates.FromRules, client.InNamespace(l.namespace))
	}
	if err != nil {
		return explainKind(err, "listing", "ClusterUpgrade")
	}

	controlPlanesOf, deploymentsOf, setsOf := byCluster(controlPlanes.Items), byCluster(deployments.Items), byCluster(sets.Items)
	machinesOf, machinePoolsOf := byCluster(machines.Items), byCluster(machinePools.Items)
	for i := range ruled {
		f, key := &ruled[i], client.ObjectKeyFromObject(ruled[i].Cluster)
		parts := capi.Parts{Cluster: f.Cluster, Deployments: deploymentsOf[key], Sets: setsOf[key], Machines: machinesOf[key], MachinePools: values(machinePoolsOf[key])}
		for _, controlPlane := range controlPlanesOf[key] {
			if ref := f.Cluster.Spec.ControlPlaneRef; capi.IsKubeadmControlPlane(ref) && ref.Name == controlPlane.Name {
				parts.ControlPlane = controlPlane
			}
		}
		f.Snapshot, f.Fleet = parts.Snapshot(), fleet.Items
		f.Pools = updates.Pools(f.Snapshot)
		f.Upgrades = values(where(l.upgrades, func(u *inplacev1.ClusterUpgrade) bool {
			return u.Namespace == key.Namespace && u.Spec.ClusterName == key.Name
		}))
	}
	return nil
}

func byCluster[T any, P interface {
	*T
	client.Object
}](items []T) map[client.ObjectKey][]P {
	grouped := map[client.ObjectKey][]P{}
	for i := range items {
		object := P(&items[i])
		key := client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[clusterv1.ClusterNameLabel]}
		grouped[key] = append(grouped[key], object)
	}
	return grouped
}

// selectingLists lists a namespace's policies and catalogs once. A tenant need not be allowed to list the manager's.
type selectingLists struct {
	client.Client
	policies  map[string][]inplacev1.UpgradePolicy
	catalogs  map[string][]inplacev1.ReleaseCatalog
	forbidden bool
}

func (s *selectingLists) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	namespace := (&client.ListOptions{}).ApplyOptions(options).Namespace
	fetch := func() error {
		err := s.Client.List(ctx, list, options...)
		if apierrors.IsForbidden(err) && namespace == policy.DefaultNamespace {
			s.forbidden, err = true, nil
		}
		return err
	}
	switch list := list.(type) {
	case *inplacev1.UpgradePolicyList:
		return listOnce(s.policies, namespace, &list.Items, fetch)
	case *inplacev1.ReleaseCatalogList:
		return listOnce(s.catalogs, namespace, &list.Items, fetch)
	default:
		return fetch()
	}
}

func listOnce[T any](known map[string][]T, namespace string, items *[]T, fetch func() error) error {
	if _, found := known[namespace]; !found {
		if err := fetch(); err != nil {
			return err
		}
		known[namespace] = *items
	}
	*items = known[namespace]
	return nil
}
