package crash

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/index"
)

// wire carries each request of a manager. write says what the request would change, and is empty for a read.
type wire func(write string, send func() error) error

// apiClient reaches a store over a wire.
type apiClient struct {
	// Client is nil, so a kind of request that the manager comes to use panics rather than pass unseen.
	client.Client

	store *store
	wire  wire

	// admit may refuse a patch, given its result.
	admit func(client.Object) error
}

func (c apiClient) Scheme() *runtime.Scheme     { return scheme }
func (c apiClient) RESTMapper() meta.RESTMapper { return mapper }

func (c apiClient) Get(_ context.Context, name client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	return c.wire("", func() error {
		stored, err := c.store.get(key{kindOf(object), name})
		if err == nil {
			assign(object, stored)
		}
		return err
	})
}

func (c apiClient) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	only := (&client.ListOptions{LabelSelector: labels.Everything(), FieldSelector: fields.Everything()}).ApplyOptions(options)
	return c.wire("", func() error {
		var items []runtime.Object
		for _, object := range c.store.list(kindOf(list)) {
			selectable := fields.Set{}
			if pod, isPod := object.(*corev1.Pod); isPod {
				selectable["spec.nodeName"] = pod.Spec.NodeName
			}
			for _, i := range index.All { // This client stands for the manager's cache too.
				if reflect.TypeOf(i.Kind) == reflect.TypeOf(object) {
					selectable[i.Field] = strings.Join(i.Extract(object), ",")
				}
			}
			if (only.Namespace == "" || only.Namespace == object.GetNamespace()) &&
				only.LabelSelector.Matches(labels.Set(object.GetLabels())) && only.FieldSelector.Matches(selectable) {
				if _, onlyMetadata := list.(*metav1.PartialObjectMetadataList); onlyMetadata {
					object = meta.AsPartialObjectMetadata(object)
				}
				items = append(items, object.DeepCopyObject())
			}
		}
		return meta.SetList(list, items)
	})
}

func (c apiClient) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	return c.write("create "+capi.ID(object), object, c.store.create)
}

func (c apiClient) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	return c.write("update "+capi.ID(object), object, func(sent client.Object) error { return c.store.update(sent, false) })
}

func (c apiClient) Patch(_ context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if patch.Type() != types.MergePatchType {
		panic("the store knows no patch of type " + patch.Type())
	}
	data, verb := value(patch.Data(object)), "patch"
	dryRun := len((&client.PatchOptions{}).ApplyOptions(options).DryRun) > 0
	if dryRun {
		verb = "rehearse"
	}
	return c.write(fmt.Sprintf("%s %s %s", verb, capi.ID(object), data), object, func(sent client.Object) error {
		next, err := c.store.patched(keyOf(sent), data)
		if err == nil && c.admit != nil {
			err = c.admit(next)
		}
		if err != nil {
			return err
		}
		if assign(sent, next); dryRun {
			return nil
		}
		return c.store.update(sent, false)
	})
}

func (c apiClient) Delete(_ context.Context, object client.Object, options ...client.DeleteOption) error {
	return c.wire("delete "+capi.ID(object), func() error {
		return c.store.delete(keyOf(object), (&client.DeleteOptions{}).ApplyOptions(options).Preconditions)
	})
}

// write changes the caller's object only if the reply arrives.
func (c apiClient) write(what string, object client.Object, apply func(sent client.Object) error) error {
	sent := copyOf(object)
	err := c.wire(what, func() error { return apply(sent) })
	if err == nil {
		assign(object, sent)
	}
	return err
}

func (c apiClient) Status() client.SubResourceWriter { return statusClient{api: c} }

func (c apiClient) SubResource(name string) client.SubResourceClient {
	return map[string]client.SubResourceClient{"eviction": evictionClient{api: c}}[name]
}

type statusClient struct {
	client.SubResourceWriter
	api apiClient
}

func (c statusClient) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	what := fmt.Sprintf("report %s %s", capi.ID(object), field(object, "Status").FieldByName("Phase"))
	return c.api.write(what, object, func(sent client.Object) error { return c.api.store.update(sent, true) })
}

// underBudget is the label of a pod that cannot be evicted.
const underBudget = "under-budget"

type evictionClient struct {
	client.SubResourceClient
	api apiClient
}

func (c evictionClient) Create(_ context.Context, pod, _ client.Object, _ ...client.SubResourceCreateOption) error {
	return c.api.wire("evict "+capi.ID(pod), func() error {
		if stored := c.api.store.objects[keyOf(pod)]; stored != nil && stored.GetLabels()[underBudget] != "" {
			return apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
		}
		return c.api.store.delete(keyOf(pod), nil)
	})
}
