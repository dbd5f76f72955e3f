package autoupdate

import (
	"context"
	"hash/maphash"
	"sync"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/updates"
)

// versioned are the kinds that declare a version.
var versioned = []schema.GroupVersionKind{
	controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"),
	clusterv1.GroupVersion.WithKind("MachineDeployment"),
	clusterv1.GroupVersion.WithKind("MachineSet"),
	clusterv1.GroupVersion.WithKind("Machine"),
}

// memory spares reads and repeated events, for the Clusters that rules concern. Nothing starts on its word.
type memory struct {
	mu       sync.Mutex
	clusters map[client.ObjectKey]remembered
}

type remembered struct {
	// pools are as they were when the Cluster's objects had these generations.
	pools       []updates.Pool
	generations uint64

	// told is the version and the reason in the last event.
	told [2]string
}

var seed = maphash.MakeSeed()

// pools reads the Cluster's objects only if a spec has changed. The manager caches nothing but their metadata, since
// a fleet's Machines would take more memory than all else.
func (r *Reconciler) pools(ctx context.Context, cluster *clusterv1.Cluster) ([]updates.Pool, error) {
	generations := hash(cluster)
	for _, kind := range versioned {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := r.cached.List(ctx, list, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy,
			client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}); err != nil {
			return nil, errors.Wrapf(err, "listing each %s", kind.Kind)
		}
		for i := range list.Items {
			generations += hash(&list.Items[i]) // A sum, since the cache lists in no order.
		}
	}

	key := client.ObjectKeyFromObject(cluster)
	known := r.known.get(key)
	if known.generations != generations {
		snapshot, err := capi.Observe(ctx, r.Client, cluster)
		if err != nil {
			return nil, err
		}
		known.pools, known.generations = updates.Pools(snapshot), generations
		r.known.set(key, known)
	}
	return known.pools, nil
}

// hash counts owners too, since an adoption moves a Machine to another pool without a new generation.
func hash(object client.Object) uint64 {
	return maphash.Comparable(seed, struct {
		uid        types.UID
		generation int64
		owners     int
	}{object.GetUID(), object.GetGeneration(), len(object.GetOwnerReferences())})
}

// isNews reports whether the Cluster was last told something else.
func (m *memory) isNews(key client.ObjectKey, offer updates.Offer) bool {
	known := m.get(key)
	before := known.told
	known.told = [2]string{string(offer.Rule.To), offer.Wait.Reason}
	m.set(key, known)
	return known.told != before
}

func (m *memory) get(key client.ObjectKey) remembered {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.clusters[key]
}

func (m *memory) set(key client.ObjectKey, known remembered) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clusters == nil {
		m.clusters = map[client.ObjectKey]remembered{}
	}
	m.clusters[key] = known
}

func (m *memory) forget(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.clusters, key)
}

// all returns a request for each Cluster.
func (m *memory) all(context.Context, client.Object) (requests []ctrl.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range m.clusters {
		requests = append(requests, ctrl.Request{NamespacedName: key})
	}
	return requests
}
