package main

import (
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// cacheOptions says what the manager keeps in memory.
func cacheOptions(o *options) cache.Options {
	caches := cache.Options{SyncPeriod: &o.syncPeriod, DefaultTransform: cache.TransformStripManagedFields()}
	if o.namespace == "" {
		return caches
	}
	caches.DefaultNamespaces = map[string]cache.Config{o.namespace: {}}
	if o.policyNamespace != "" {
		// Its policies and catalogs serve the Clusters of every namespace, and so of this one.
		both := func() cache.ByObject {
			return cache.ByObject{Namespaces: map[string]cache.Config{o.namespace: {}, o.policyNamespace: {}}}
		}
		caches.ByObject = map[client.Object]cache.ByObject{&inplacev1.UpgradePolicy{}: both(), &inplacev1.ReleaseCatalog{}: both()}
	}
	return caches
}
