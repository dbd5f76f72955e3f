// Package workload reads and changes the workload cluster: its health, its nodes and kubeadm's configuration.
package workload

import (
	"context"
	"time"

	"github.com/pkg/errors"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/controllers/remote"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fairness"
)

const (
	userAgent      = "capi-inplace-manager"
	requestTimeout = 10 * time.Second

	// Each decision reads the cluster anew, and several follow each other at once. The defaults would delay them.
	qps, burst = 100, 200
)

// Connector connects to workload clusters.
type Connector struct {
	management client.Client
	cache      clustercache.ClusterCache
}

// NewConnector returns a Connector that uses the cache's connections where it has any.
func NewConnector(management client.Client, cache clustercache.ClusterCache) *Connector {
	return &Connector{management: management, cache: cache}
}

// SetupCache adds a ClusterCache to the manager that connects only to the clusters being upgraded.
func SetupCache(ctx context.Context, mgr ctrl.Manager, management client.Client, watchFilter string, options controller.Options) (clustercache.ClusterCache, error) {
	options.MaxConcurrentReconciles *= fairness.WorkersPerPlace // It does little but wait for workload clusters.
	cache, err := clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient:     selfContained{management},
		WatchFilterValue: watchFilter,
		ClusterFilter:    func(cluster *clusterv1.Cluster) bool { return capi.Claimant(cluster) != "" },
		Client:           clustercache.ClientOptions{UserAgent: remote.DefaultClusterAPIUserAgent(userAgent), Timeout: requestTimeout, QPS: qps, Burst: burst},
	}, options)
	return cache, errors.Wrap(err, "setting up the ClusterCache")
}

// Cluster is a connection to one workload cluster. Its reads are live: no cache can vouch for health.
type Cluster struct {
	cluster    *clusterv1.Cluster
	client     client.Client
	config     *rest.Config
	management client.Client
}

// Connect returns a connection to the Cluster's API server.
func (c *Connector) Connect(ctx context.Context, cluster *clusterv1.Cluster) (*Cluster, error) {
	fairness.MayWait(ctx)
	key := client.ObjectKeyFromObject(cluster)
	w := &Cluster{cluster: cluster, management: c.management}

	var err error
	if w.config, err = c.cache.GetRESTConfig(ctx, key); err == nil {
		if w.client, err = c.cache.GetUncachedClient(ctx, key); err == nil {
			return w, nil
		}
	}

	// The ClusterCache has no connection before the Cluster is claimed, nor for half a minute after an outage.
	if w.config, err = restConfig(ctx, c.management, key); err != nil {
		return nil, err
	}
	w.client, err = client.New(w.config, client.Options{Scheme: c.management.Scheme()})
	return w, errors.Wrap(err, "making a client")
}

// Config returns how to reach the API server, with no timeout, for requests that last.
func (w *Cluster) Config() *rest.Config {
	config := rest.CopyConfig(w.config)
	config.Timeout = 0
	return config
}
