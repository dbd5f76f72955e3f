package workload

import (
	"context"
	"reflect"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const drainPageSize = 500

// each visits every object of the empty list's kind, a page at a time. The visitor may keep the object.
func each[T client.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(T), options ...client.ListOption) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, append([]client.ListOption{client.Limit(drainPageSize), client.Continue(next)}, options...)...); err != nil {
			return errors.Wrapf(err, "listing %ss", reflect.TypeFor[T]().Elem().Name())
		}
		err := meta.EachListItem(page, func(item runtime.Object) error {
			visit(item.(T))
			return nil
		})
		if next = page.GetContinue(); err != nil || next == "" {
			return err
		}
	}
}
