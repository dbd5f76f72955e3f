package metrics

import (
	"strings"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// hold is one that is on. The Cluster only says since when it has been in its current state, so the first such time
// is kept. For a hold that an earlier manager began, that falls short of the whole.
type hold struct {
	pool  string
	since time.Time
}

func (h hold) role() string { return role(strings.HasPrefix(h.pool, "KubeadmControlPlane/")) }

func (r *reporter) clusterEvents() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { r.followHold(object.(*clusterv1.Cluster)) },
		UpdateFunc: func(oldObject, newObject any) {
			before, after := oldObject.(*clusterv1.Cluster), newObject.(*clusterv1.Cluster)
			if before.UID != after.UID {
				r.forget(before)
			}
			r.followHold(after)
		},
		DeleteFunc: func(object any) {
			if tombstone, missed := object.(toolscache.DeletedFinalStateUnknown); missed {
				object = tombstone.Obj
			}
			if cluster, known := object.(*clusterv1.Cluster); known {
				r.forget(cluster)
			}
		},
	}
}

func (r *reporter) followHold(cluster *clusterv1.Cluster) {
	if !capi.Watched(cluster, r.watchFilter) {
		r.forget(cluster)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	current, now := capi.HoldOn(cluster), r.clock.Now()
	if known, held := r.holds[cluster.UID]; held {
		if current.State != capi.Unheld && current.Pool == known.pool {
			return
		}
		r.counters.holds.WithLabelValues(known.role()).Observe(now.Sub(known.since).Seconds())
		delete(r.holds, cluster.UID)
	}
	if current.State == capi.Unheld {
		return
	}
	// A time that cannot be right must neither raise the alert at once nor put it off.
	if current.Since.IsZero() || current.Since.After(now) {
		current.Since = now
	}
	r.holds[cluster.UID] = hold{current.Pool, current.Since}
}

func (r *reporter) forget(cluster *clusterv1.Cluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.holds, cluster.UID)
	delete(r.rollbacks, cluster.UID)
}
