// Package metrics reports upgrades to Prometheus. It only looks on: gauges are read from the manager's caches at each
// scrape, and counters follow the events of the same caches. Names and labels are a promise; see docs/monitoring.md.
package metrics

import (
	"context"
	"sync"

	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

// reporter is the prometheus.Collector of all our metrics.
type reporter struct {
	cached      client.Reader
	policies    *policy.Resolver
	watchFilter string
	clock       clock.PassiveClock
	counters    *counters

	// What the objects do not keep, by the UID of their Cluster.
	mu        sync.Mutex
	holds     map[types.UID]hold
	rollbacks map[types.UID]rollback
}

// Setup has the manager's diagnostics endpoint serve the metrics while it leads. A standby serves none of them, so
// that no sum counts a Cluster twice.
func Setup(mgr ctrl.Manager, policies *policy.Resolver, watchFilter string) error {
	r := newReporter(mgr.GetClient(), policies, watchFilter)
	// A RunnableFunc starts with the controllers, once the election is won.
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := r.follow(ctx, mgr.GetCache()); err != nil {
			return errors.Wrap(err, "following objects for the metrics")
		}
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return nil // The manager is stopping.
		}
		if err := ctrlmetrics.Registry.Register(r); err != nil {
			return errors.Wrap(err, "registering the metrics")
		}
		<-ctx.Done()
		ctrlmetrics.Registry.Unregister(r)
		return nil
	}))
}

func newReporter(cached client.Client, policies *policy.Resolver, watchFilter string) *reporter {
	cached = uncopied{cached}
	return &reporter{
		cached: cached, policies: policies.Cached(cached), watchFilter: watchFilter, clock: clock.RealClock{},
		counters: newCounters(), holds: map[types.UID]hold{}, rollbacks: map[types.UID]rollback{},
	}
}

// follow does not wait for the informers, so that it listens before any controller has written.
func (r *reporter) follow(ctx context.Context, informers cache.Informers) error {
	for kind, handler := range map[client.Object]toolscache.ResourceEventHandler{
		&clusterv1.Cluster{}:        r.clusterEvents(),
		&inplacev1.MachineUpgrade{}: r.machineEvents(ctx),
	} {
		informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err == nil {
			_, err = informer.AddEventHandler(handler)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// Describe implements prometheus.Collector.
func (r *reporter) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range gauges {
		out <- desc
	}
	for _, counter := range r.counters.all() {
		counter.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (r *reporter) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	// An invalid metric would fail the whole scrape. That the gauges are missing has an alert.
	if err := r.collectGauges(ctx, out); err != nil {
		ctrl.Log.Error(err, "Failed to collect the gauges")
	}
	for _, counter := range r.counters.all() {
		counter.Collect(out)
	}
}

// uncopied reads the cache's own objects, which must not be changed.
type uncopied struct{ client.Client }

func (u uncopied) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return u.Client.Get(ctx, key, object, append(options, client.UnsafeDisableDeepCopy)...)
}

func (u uncopied) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return u.Client.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
}
