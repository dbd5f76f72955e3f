package capi

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ReadOnce returns a client that answers a repeated Get from memory, for one goroutine and one observation.
// Cluster API's helpers expect a cache: for each Machine they read the same CRD and the same template again.
func ReadOnce(c client.Client) client.Client {
	return &rememberingClient{Client: c, seen: map[reading]runtime.Object{}}
}

type rememberingClient struct {
	client.Client
	seen map[reading]runtime.Object
}

// reading is what a Get asks for. The kind is empty where the Go type implies it.
type reading struct {
	into reflect.Type
	kind schema.GroupVersionKind
	key  client.ObjectKey
}

func (c *rememberingClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	asked := reading{into: reflect.TypeOf(into), kind: into.GetObjectKind().GroupVersionKind(), key: key}
	if known := c.seen[asked]; known != nil {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(known.DeepCopyObject()).Elem())
		return nil
	}
	if err := c.Client.Get(ctx, key, into, options...); err != nil {
		return err
	}
	c.seen[asked] = into.DeepCopyObject()
	return nil
}
