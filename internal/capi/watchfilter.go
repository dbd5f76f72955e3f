package capi

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/labels"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Watched reports whether a manager with that --watch-filter is responsible for the Cluster.
func Watched(cluster *clusterv1.Cluster, watchFilter string) bool {
	return watchFilter == "" || labels.HasWatchLabel(cluster, watchFilter)
}

// ChangesManager passes the update that takes a Cluster from one --watch-filter to another. Nothing else tells its
// new manager of the work that is under way.
var ChangesManager = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	DeleteFunc: func(event.DeleteEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetLabels()[clusterv1.WatchLabel] != e.ObjectNew.GetLabels()[clusterv1.WatchLabel]
	},
}
