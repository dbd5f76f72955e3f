package inspection

import (
	"hash/fnv"
	"sync"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

const (
	interval = 24 * time.Hour

	firstRetry, lastRetry = 5 * time.Second, time.Hour
)

// rounds is when each Machine is visited next. It is kept in memory, since storing it would be a write a day for
// each. A manager that starts visits no Machine that has a record before that Machine's own time of day.
type rounds struct {
	mu       sync.Mutex
	machines map[client.ObjectKey]*round

	// visiting has the one Machine of each Cluster that is being visited: they share the pod transport's namespace.
	visiting map[client.ObjectKey]client.ObjectKey
}

type round struct {
	cluster  client.ObjectKey
	next     time.Time
	failures int

	// A visit is due at once when the policy changes, or the record is removed.
	policy   string
	recorded bool
}

// enter returns how long the Machine has to wait. If that is no time, its visit has begun.
func (r *rounds) enter(machine client.Object, recorded bool, policy string, now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.machines == nil {
		r.machines, r.visiting = map[client.ObjectKey]*round{}, map[client.ObjectKey]client.ObjectKey{}
	}
	key := client.ObjectKeyFromObject(machine)
	own := r.machines[key]
	if own == nil {
		own = &round{cluster: client.ObjectKey{Namespace: key.Namespace, Name: machine.GetLabels()[clusterv1.ClusterNameLabel]}, policy: policy}
		if r.machines[key] = own; recorded {
			own.next = timeOfDay(key, now)
		}
	}
	if own.policy != policy || (own.recorded && !recorded) {
		own.next, own.failures = now, 0
	}
	own.policy, own.recorded = policy, recorded

	if wait := own.next.Sub(now); wait > 0 {
		return wait
	}
	if other, busy := r.visiting[own.cluster]; busy && other != key {
		return outcome.Soon
	}
	r.visiting[own.cluster] = key
	return 0
}

// timeOfDay returns the next of the moments, a day apart, that belong to the Machine. They spread a fleet's visits.
func timeOfDay(machine client.ObjectKey, now time.Time) time.Time {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(machine.String())) // It never fails.
	offset := time.Duration(hash.Sum32()) * time.Second % interval
	return now.Add(-offset).Truncate(interval).Add(offset + interval)
}

func (r *rounds) succeeded(key client.ObjectKey, now time.Time) {
	r.end(key, func(own *round) { own.next, own.failures, own.recorded = now.Add(interval), 0, true })
}

func (r *rounds) failed(key client.ObjectKey, now time.Time) {
	r.end(key, func(own *round) {
		own.next = now.Add(min(firstRetry<<min(own.failures, 10), lastRetry))
		own.failures++
	})
}

// leave ends a visit that does not count.
func (r *rounds) leave(key client.ObjectKey) { r.end(key, func(*round) {}) }

func (r *rounds) forget(key client.ObjectKey) { r.end(key, func(*round) { delete(r.machines, key) }) }

func (r *rounds) end(key client.ObjectKey, change func(*round)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if own := r.machines[key]; own != nil {
		if r.visiting[own.cluster] == key {
			delete(r.visiting, own.cluster)
		}
		change(own)
	}
}
