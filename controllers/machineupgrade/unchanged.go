package machineupgrade

import (
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// unchanged returns a conflict if the MachineUpgrade has been written since it was read. It stands in for the
// optimistic lock where the write goes to another object.
func (r *Reconciler) unchanged(ctx context.Context, upgrade *inplacev1.MachineUpgrade) error {
	latest := &inplacev1.MachineUpgrade{}
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(upgrade), latest); client.IgnoreNotFound(err) != nil {
		return errors.Wrap(err, "reading the MachineUpgrade again")
	}
	if latest.ResourceVersion == upgrade.ResourceVersion {
		return nil
	}
	return apierrors.NewConflict(inplacev1.GroupVersion.WithResource("machineupgrades").GroupResource(), upgrade.Name, errors.New("it has changed meanwhile"))
}
