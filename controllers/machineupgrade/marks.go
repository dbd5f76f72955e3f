package machineupgrade

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fence"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
)

// leave lets go of a Machine that was not upgraded. One that may be partly upgraded stays cordoned and shielded,
// with a record of why, until a later MachineUpgrade succeeds or the ClusterUpgrade ends.
func (r *Reconciler) leave(ctx context.Context, s *scope) error {
	if !finalizer.On(s.upgrade) {
		return nil
	}
	// The Machine was read after the MachineUpgrade, and another manager may have dealt with both in between.
	if err := fence.Check(ctx, r.Client, s.upgrade); err != nil {
		return err
	}
	if s.leaving() || !s.unfinished() {
		return r.removeMarks(ctx, s)
	}
	if err := capi.MarkUnfinished(ctx, r.Client, s.machine, s.upgrade.Spec.Version); err != nil {
		return err
	}
	return finalizer.Remove(ctx, r.Client, s.upgrade)
}

// unfinished reports whether the node may be between two versions.
func (s *scope) unfinished() bool {
	switch status := s.upgrade.Status; {
	case status.RolledBack:
		return false
	case status.Phase == inplacev1.MachineUpgradeUpgrading:
		return true // Abandoned, perhaps before there was word of a change.
	default:
		return (status.NodeChanged && status.Phase != inplacev1.MachineUpgradeSucceeded) || capi.Unfinished(s.machine)
	}
}

// removeMarks lifts our shield and our cordon. The finalizer is there for as long as they are ours to lift.
func (r *Reconciler) removeMarks(ctx context.Context, s *scope) error {
	// The shield goes first, since that works even while the workload cluster is away.
	if s.machine != nil {
		if err := capi.Unmark(ctx, r.Client, s.machine); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	// A node that is leaving stays cordoned, and its API server may be gone already.
	if !s.leaving() {
		cluster, err := r.Workloads.Connect(ctx, s.cluster)
		if err == nil {
			err = cluster.Uncordon(ctx, s.upgrade.Spec.NodeName)
		}
		if err != nil && (s.upgrade.Spec.Goal != inplacev1.GoalAbandon || apierrors.IsConflict(err)) {
			return err
		} else if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Leaving the Node cordoned")
		}
	}
	return finalizer.Remove(ctx, r.Client, s.upgrade)
}
