// Package metadata writes the metadata of our own objects.
package metadata

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Change writes what edit does to the object's annotations and finalizers, provided that nobody has written the object
// since it was read. It patches a copy, so that the reply does not overwrite status that the caller has yet to write.
func Change[T client.Object](ctx context.Context, c client.Client, object T, edit func(T)) error {
	edited := object.DeepCopyObject().(T)
	edit(edited)
	if maps.Equal(object.GetAnnotations(), edited.GetAnnotations()) && slices.Equal(object.GetFinalizers(), edited.GetFinalizers()) {
		return nil
	}
	if err := c.Patch(ctx, edited, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	object.SetAnnotations(edited.GetAnnotations())
	object.SetFinalizers(edited.GetFinalizers())
	object.SetResourceVersion(edited.GetResourceVersion())
	return nil
}
