package main

import (
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

// cacheOptions says what the manager keeps in memory.
func cacheOptions(o *options) cache.Options {
	caches := cache.Options{SyncPeriod: &o.syncPeriod, DefaultTransform: slim}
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

var stripManagedFields = cache.TransformStripManagedFields()

// slim drops what is never read from the cache. MachineUpgrades are the only whole objects of which there is one for
// each Machine, and more with each upgrade that is kept. They are read anew before they are written.
func slim(object any) (any, error) {
	if m, is := object.(*inplacev1.MachineUpgrade); is {
		m.Status.Log, m.Status.ComponentLog, m.Status.Forecast = nil, nil, nil
		if savedstatus.On(m) {
			m.Annotations[inplacev1.SavedStatusAnnotation] = ""
		}
	}
	return stripManagedFields(object)
}
