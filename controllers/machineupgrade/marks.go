package machineupgrade

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fence"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

// leave lets go of the Machine. The finalizer is there for as long as any mark may be ours to lift.
func (r *Reconciler) leave(ctx context.Context, s *scope) error {
	if machineupgrades.Marks(s.upgrade) {
		if err := r.leaveMarks(ctx, s); err != nil {
			return err
		}
	}
	return finalizer.Remove(ctx, r.Client, s.upgrade)
}

// leaveMarks is for a Machine that was not upgraded. One that may be partly upgraded stays cordoned and shielded,
// with a record of why, until a later MachineUpgrade succeeds or the ClusterUpgrade ends.
func (r *Reconciler) leaveMarks(ctx context.Context, s *scope) error {
	// The Machine was read after the MachineUpgrade, and another manager may have dealt with both in between.
	if err := fence.Check(ctx, r.Client, s.upgrade); err != nil {
		return err
	}
	if s.leaving() || !s.unfinished() {
		return r.removeMarks(ctx, s)
	}
	what := s.upgrade.Spec.Version
	if s.upgrade.Spec.KeepsVersion {
		what = capi.Maintenance
	}
	return capi.MarkUnfinished(ctx, r.Client, s.machine, what)
}

// unfinished reports whether the node may be between two versions.
func (s *scope) unfinished() bool {
	switch status := s.upgrade.Status; {
	case status.RolledBack:
		return false
	case status.Phase == inplacev1.MachineUpgradeUpgrading:
		return true // Abandoned, perhaps before there was word of a change.
	default:
		return status.NodeChanged || capi.Unfinished(s.machine)
	}
}

// removeMarks lifts our marks from the Machine and its Node.
func (r *Reconciler) removeMarks(ctx context.Context, s *scope) error {
	// Neither waits for the other. The workload cluster may be away, and in a cluster that manages itself a webhook for
	// Machines may have no other node to run on than this one.
	var unshielded error
	if s.machine != nil {
		unshielded = client.IgnoreNotFound(capi.Unmark(ctx, r.Client, s.machine))
	}
	if apierrors.IsConflict(unshielded) {
		return unshielded // Another manager may have given the Machine a new turn.
	}
	return cmp.Or(r.unmarkNode(ctx, s), unshielded)
}

func (r *Reconciler) unmarkNode(ctx context.Context, s *scope) error {
	// A node that is leaving stays cordoned, and its API server may be gone already.
	if s.leaving() || s.upgrade.Spec.Recovery {
		return nil
	}
	cluster, err := r.Workloads.Connect(ctx, s.cluster)
	if err == nil {
		err = cluster.Uncordon(ctx, s.upgrade.Spec.NodeName)
	}
	if err != nil && s.upgrade.Spec.Goal == inplacev1.GoalAbandon && !apierrors.IsConflict(err) {
		ctrl.LoggerFrom(ctx).Error(err, "Leaving our marks on the Node")
		return nil
	}
	return err
}
