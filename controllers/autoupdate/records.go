package autoupdate

import (
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/metadata"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/updates"
)

// A rule's ClusterUpgrade is created with a finalizer, which goes only after the Cluster declines the version or has
// it. So whenever the manager dies, one of the two keeps the update from being created again.

// closeRecords lets go of the Cluster's automatic updates that have ended or are being cancelled.
func (r *Reconciler) closeRecords(ctx context.Context, cluster client.ObjectKey) error {
	upgrades, err := upgradesOf(ctx, r.cached, cluster)
	for i := 0; i < len(upgrades) && err == nil; i++ {
		if toClose(&upgrades[i]) {
			err = r.closeRecord(ctx, cluster, client.ObjectKeyFromObject(&upgrades[i]))
		}
	}
	return err
}

func toClose(u *inplacev1.ClusterUpgrade) bool {
	return controllerutil.ContainsFinalizer(u, inplacev1.RuleFinalizer) && !capi.DeletedForMove(u) && (updates.Ended(u) || !u.DeletionTimestamp.IsZero())
}

func (r *Reconciler) closeRecord(ctx context.Context, clusterKey, key client.ObjectKey) error {
	// A late cache would have us decline again what someone has asked for since.
	upgrade, cluster := &inplacev1.ClusterUpgrade{}, &clusterv1.Cluster{}
	if err := r.Client.Get(ctx, key, upgrade); err != nil || !toClose(upgrade) {
		return errors.Wrapf(client.IgnoreNotFound(err), "reading ClusterUpgrade %s", key.Name)
	}
	switch err := r.Client.Get(ctx, clusterKey, cluster); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return errors.Wrap(err, "reading the Cluster")
	case !capi.Watched(cluster, r.WatchFilter):
		return nil
	case !cluster.DeletionTimestamp.IsZero(), upgrade.Spec.Rule == nil, updates.Fulfilled(upgrade):
	case capi.PausedByOthers(cluster) && upgrade.DeletionTimestamp.IsZero():
		// clusterctl move may have copied the Cluster already. It copies the finalizer too.
		return nil
	default:
		logging.Action(ctx, "Declining the update of", upgrade, "version", upgrade.Spec.Rule.To)
		if err := capi.Decline(ctx, r.Client, cluster, upgrade.Spec.Rule.To); err != nil {
			return err
		}
	}
	return errors.Wrapf(client.IgnoreNotFound(metadata.Change(ctx, r.Client, upgrade, func(upgrade *inplacev1.ClusterUpgrade) {
		controllerutil.RemoveFinalizer(upgrade, inplacev1.RuleFinalizer)
	})), "letting go of %s", capi.ID(upgrade))
}
