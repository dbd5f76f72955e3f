package machineupgrade

import (
	"context"

	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/metadata"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

// awaitsMove reports whether clusterctl move may be the reason that the Machine is missing, or lacks its status.
// Nothing is concluded from that, and no node contacted, unless someone has asked for a stop.
func (s *scope) awaitsMove() bool {
	fresh, goal := s.upgrade.Status.Phase == "", s.upgrade.Spec.Goal
	switch {
	case s.cluster == nil, !s.cluster.DeletionTimestamp.IsZero(), !s.upgrade.DeletionTimestamp.IsZero(),
		goal == inplacev1.GoalStop, goal == inplacev1.GoalAbandon:
		return false
	case capi.PausedByOthers(s.cluster) && (fresh || s.machine == nil || capi.DeletedForMove(s.machine)):
		return true
	default:
		return s.machine != nil && capi.LacksStatus(s.machine) && (fresh || machineupgrades.AtRest(s.upgrade))
	}
}

// awaitMove is the outcome meanwhile.
func (s *scope) awaitMove() outcome.Outcome {
	result := outcome.Of(s.upgrade)
	if s.upgrade.Status.Phase == "" {
		result = outcome.Working("Waiting", s.about("is left alone until its Cluster is unpaused and it has its status."), outcome.NoTimer)
	}
	result.LookAgain = outcome.Idle
	return result
}

// settle saves the status of a MachineUpgrade that has ended. The same write lifts the block on a move, and the
// finalizer of one that has succeeded.
func (r *Reconciler) settle(ctx context.Context, upgrade *inplacev1.MachineUpgrade) error {
	if machineupgrades.Marks(upgrade) || (!machineupgrades.Ended(upgrade) && upgrade.Status.Phase != inplacev1.MachineUpgradeStaged) {
		return nil
	}
	return errors.Wrap(client.IgnoreNotFound(metadata.Change(ctx, r.Client, upgrade, func(upgrade *inplacev1.MachineUpgrade) {
		controllerutil.RemoveFinalizer(upgrade, inplacev1.Finalizer)
		if capi.SetBlocksMove(upgrade, false); machineupgrades.Ended(upgrade) {
			savedstatus.SaveMachine(upgrade)
		}
	})), "saving the status")
}
