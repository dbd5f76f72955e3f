// Package finalizer adds and removes our finalizer.
package finalizer

import (
	"context"

	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/metadata"
)

// On reports whether the object has the finalizer.
func On(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, inplacev1.Finalizer)
}

// Set adds the finalizer in memory. clusterctl move strips finalizers, so the same write makes it wait. Lifting that
// block is the caller's business.
func Set(object client.Object) {
	controllerutil.AddFinalizer(object, inplacev1.Finalizer)
	capi.SetBlocksMove(object, true)
}

// Add writes what Set does.
func Add(ctx context.Context, c client.Client, object client.Object) error {
	return errors.Wrap(metadata.Change(ctx, c, object, Set), "adding the finalizer")
}

// Remove removes the finalizer.
func Remove(ctx context.Context, c client.Client, object client.Object) error {
	return errors.Wrap(client.IgnoreNotFound(metadata.Change(ctx, c, object, func(edited client.Object) {
		controllerutil.RemoveFinalizer(edited, inplacev1.Finalizer)
	})), "removing the finalizer")
}
