// Package fence keeps a manager from acting on a decision that another has overtaken, as one may that was frozen
// past its Lease.
package fence

import (
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// Check returns a conflict if the object on which a decision rests has been written or deleted since it was read.
//
// Call it between reading another object and writing that with an optimistic lock. The lock catches a rival that
// came after the read, and Check one that came before.
func Check(ctx context.Context, c client.Reader, basis client.Object) error {
	latest := basis.DeepCopyObject().(client.Object)
	err := c.Get(ctx, client.ObjectKeyFromObject(basis), latest)
	if apierrors.IsNotFound(err) || (err == nil && latest.GetResourceVersion() != basis.GetResourceVersion()) {
		return apierrors.NewConflict(schema.GroupResource{}, capi.ID(basis), errors.New("it has changed meanwhile"))
	}
	return errors.Wrapf(err, "reading %s again", capi.ID(basis))
}
