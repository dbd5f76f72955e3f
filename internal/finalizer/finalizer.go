// Package finalizer adds and removes our finalizer.
package finalizer

import (
	"context"

	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// On reports whether the object has the finalizer.
func On(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, inplacev1.Finalizer)
}

// Add adds the finalizer.
func Add(ctx context.Context, c client.Client, object client.Object) error {
	return errors.Wrap(change(ctx, c, object, controllerutil.AddFinalizer), "adding the finalizer")
}

// Remove removes the finalizer.
func Remove(ctx context.Context, c client.Client, object client.Object) error {
	return errors.Wrap(client.IgnoreNotFound(change(ctx, c, object, controllerutil.RemoveFinalizer)), "removing the finalizer")
}

// change patches a copy, so that the reply does not overwrite status that the caller has yet to write.
func change(ctx context.Context, c client.Client, object client.Object, edit func(client.Object, string) bool) error {
	edited := object.DeepCopyObject().(client.Object)
	if !edit(edited, inplacev1.Finalizer) {
		return nil
	}
	if err := c.Patch(ctx, edited, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	object.SetFinalizers(edited.GetFinalizers())
	object.SetResourceVersion(edited.GetResourceVersion())
	return nil
}
