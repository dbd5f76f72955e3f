//go:build bench

package standin

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store holds a workload cluster's objects. One that is stored is never changed, so it can be read without the lock.
type store struct {
	mu sync.Mutex
	// objects are by resource, and sorted by key.
	objects map[string][]client.Object
	// history has every change. A resource version is its length at the time.
	history []change
	// changed is closed and replaced at each change.
	changed chan struct{}
}

type change struct {
	resource string
	what     watch.EventType
	object   client.Object
}

func newStore() *store {
	return &store{objects: map[string][]client.Object{}, changed: make(chan struct{})}
}

func keyOf(object client.Object) string { return object.GetNamespace() + "/" + object.GetName() }

func (s *store) find(resource, key string) (int, bool) {
	return slices.BinarySearchFunc(s.objects[resource], key, func(o client.Object, key string) int { return strings.Compare(keyOf(o), key) })
}

// get returns nil if there is no such object.
func (s *store) get(resource, key string) client.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.find(resource, key); found {
		return s.objects[resource][i]
	}
	return nil
}

// list returns the objects from that key on, and the resource version.
func (s *store) list(resource, from string) ([]client.Object, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := s.find(resource, from)
	return slices.Clone(s.objects[resource][i:]), len(s.history)
}

// put stores the object, unless its resource version is not that of the stored one. A new object has none.
func (s *store) put(resource string, object client.Object) (stored bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch i, found := s.find(resource, keyOf(object)); {
	case !found:
		s.objects[resource] = slices.Insert(s.objects[resource], i, object)
		s.record(resource, watch.Added, object)
	case s.objects[resource][i].GetResourceVersion() == object.GetResourceVersion():
		s.objects[resource][i] = object
		s.record(resource, watch.Modified, object)
	default:
		return false
	}
	return true
}

func (s *store) remove(resource, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.find(resource, key); found {
		s.record(resource, watch.Deleted, s.objects[resource][i].DeepCopyObject().(client.Object))
		s.objects[resource] = slices.Delete(s.objects[resource], i, i+1)
	}
}

func (s *store) record(resource string, what watch.EventType, object client.Object) {
	s.history = append(s.history, change{resource, what, object})
	object.SetResourceVersion(strconv.Itoa(len(s.history)))
	close(s.changed)
	s.changed = make(chan struct{})
}

// since returns the changes after a resource version, and a channel that is closed at the next.
func (s *store) since(version int) ([]change, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history[min(version, len(s.history)):], s.changed
}

// edit changes an object that exists.
func edit[T client.Object](s *store, resource, key string, how func(T)) {
	for stored := false; !stored; {
		object := s.get(resource, key).DeepCopyObject().(T)
		how(object)
		stored = s.put(resource, object)
	}
}
