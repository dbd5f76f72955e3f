package cli

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// news is what a watch has to tell: objects, or with none of its fields set that it has contact again.
type news[T client.Object] struct {
	objects []T
	// complete says that there are no other objects, and deleted that this is the last state of these.
	complete, deleted bool

	// trouble is why there is no news. The watch keeps trying.
	trouble error
}

// gone reports whether the news is the end of that object.
func (n news[T]) gone(object T) bool {
	_, found := n.about(object)
	return (found && n.deleted) || (!found && n.complete)
}

// about returns the object's new state, if the news has one.
func (n news[T]) about(object T) (T, bool) {
	for _, candidate := range n.objects {
		if candidate.GetUID() == object.GetUID() {
			return candidate, true
		}
	}
	return object, false
}

// applyTo brings objects, by namespace and name, up to date.
func (n news[T]) applyTo(known map[client.ObjectKey]T) {
	if n.complete {
		clear(known)
	}
	for _, object := range n.objects {
		if key := client.ObjectKeyFromObject(object); n.deleted {
			delete(known, key)
		} else {
			known[key] = object
		}
	}
}

func named(name string) client.ListOption { return client.MatchingFields{"metadata.name": name} }

func (m *management) watchClusterUpgrades(ctx context.Context, options ...client.ListOption) <-chan news[*inplacev1.ClusterUpgrade] {
	return watchKind(ctx, m, &inplacev1.ClusterUpgrade{}, &inplacev1.ClusterUpgradeList{}, options)
}

func (m *management) watchMachineUpgrades(ctx context.Context, options ...client.ListOption) <-chan news[*inplacev1.MachineUpgrade] {
	return watchKind(ctx, m, &inplacev1.MachineUpgrade{}, &inplacev1.MachineUpgradeList{}, options)
}

func (m *management) watchHookRuns(ctx context.Context, options ...client.ListOption) <-chan news[*inplacev1.HookRun] {
	return watchKind(ctx, m, &inplacev1.HookRun{}, &inplacev1.HookRunList{}, options)
}

// watchKind tells the complete list and then each change, until the context ends. A watch that breaks is resumed, or
// begun anew with another complete list.
func watchKind[T client.Object](ctx context.Context, m *management, kind T, emptyList client.ObjectList, options []client.ListOption) <-chan news[T] {
	to := newsroom[T]{done: ctx.Done(), channel: make(chan news[T])}
	request := func(raw metav1.ListOptions) (client.ObjectList, client.ListOption) {
		all := &client.ListOptions{Namespace: m.namespace, Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}
		return emptyList.DeepCopyObject().(client.ObjectList), all.ApplyOptions(options)
	}
	source := listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			list, option := request(raw)
			err := m.List(ctx, list, option)
			if err != nil {
				_ = to.tell(news[T]{trouble: err})
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, option := request(raw)
			watcher, err := m.Watch(ctx, list, option)
			_ = to.tell(news[T]{trouble: err})
			return watcher, err
		},
	}}
	go cache.NewReflector(source, kind, to, 0).RunWithContext(ctx)
	return to.channel
}

// listThenWatch opts out of streaming lists, which a server without them refuses with what would look like trouble.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// newsroom is a reflector's store that keeps nothing.
type newsroom[T client.Object] struct {
	done    <-chan struct{}
	channel chan news[T]
}

func (r newsroom[T]) tell(n news[T]) error {
	select {
	case <-r.done: // Not the trouble that the end of the context makes.
		return nil
	default:
	}
	select {
	case r.channel <- n:
	case <-r.done:
	}
	return nil
}

func (r newsroom[T]) Add(object any) error    { return r.Update(object) }
func (r newsroom[T]) Update(object any) error { return r.tell(news[T]{objects: []T{object.(T)}}) }
func (r newsroom[T]) Resync() error           { return nil }

func (r newsroom[T]) Delete(object any) error {
	return r.tell(news[T]{objects: []T{object.(T)}, deleted: true})
}

func (r newsroom[T]) Replace(objects []any, _ string) error {
	all := news[T]{complete: true}
	for _, object := range objects {
		all.objects = append(all.objects, object.(T))
	}
	return r.tell(all)
}

// contact tells of each loss of contact once.
type contact struct{ trouble error }

// note returns what to say of a watch's latest trouble, or of the lack of it.
func (c *contact) note(trouble error) string {
	before := c.trouble
	switch c.trouble = trouble; {
	case trouble != nil && before == nil:
		return c.complaint()
	case trouble == nil && before != nil:
		return "In contact with the management cluster again."
	default:
		return ""
	}
}

func (c *contact) complaint() string {
	return "No news from the management cluster; trying again: " + c.trouble.Error()
}
