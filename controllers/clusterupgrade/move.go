package clusterupgrade

import (
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/metadata"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

// clusterctl waits only for the blocks that it saw before it paused the Cluster. So a ClusterUpgrade blocks a move
// from its adoption on, and lifts the block only under someone else's pause, once nothing is under way.

// movingReason is that of an upgrade which stands still for a move. It stays until the Cluster's status is back.
const movingReason = "Moving"

// clusterctlPatience is more than clusterctl waits for a block. If it paused the Cluster in the instant after we did,
// our release has lifted its pause too, and a block that ended with the upgrade would let it move a running Cluster.
const clusterctlPatience = 10 * time.Minute

// arrivalPatience is how long Cluster API may take to rebuild what a move has dropped before we ask for a person.
const arrivalPatience = 15 * time.Minute

// restore writes the status that a move has dropped, and reports whether there was any.
func (r *Reconciler) restore(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) (bool, error) {
	if !savedstatus.RestoreCluster(upgrade) {
		return false, nil
	}
	if !finished(upgrade) {
		arrived := wait(inplacev1.ClusterUpgradeWaiting, movingReason, "Has arrived from another management cluster.")
		arrived.SetConditions(upgrade)
		upgrade.Status.Phase, upgrade.Status.Message = arrived.phase, arrived.Message
	}
	return true, errors.Wrap(client.IgnoreNotFound(r.Client.Status().Update(ctx, upgrade)), "restoring the status")
}

// awaitMove returns a decision to stand still, or nil unless the Cluster's objects may be incomplete.
func (r *Reconciler) awaitMove(ctx context.Context, s *scope) (*decision, error) {
	if s.cluster == nil || !s.cluster.DeletionTimestamp.IsZero() {
		return nil, nil
	}
	claimed := capi.Claimant(s.cluster) == s.upgrade.Name
	if !claimed && !s.upgrade.DeletionTimestamp.IsZero() {
		return nil, nil // It has nothing to undo.
	}
	if capi.PausedByOthers(s.cluster) {
		if inTransit, err := capi.InTransit(ctx, r.Client, s.cluster); !inTransit {
			return nil, err
		}
		return moving("%s: is paused and has no control-plane Machine with a Node, as during clusterctl move. The upgrade goes on once spec.paused is unset.",
			capi.ID(s.cluster)), nil
	}

	arriving := outcome.Of(s.upgrade).Reason == movingReason || (claimed && s.upgrade.Status.Phase == "")
	if !arriving || s.upgrade.Spec.Abandon != "" || capi.HoldOn(s.cluster).State != capi.Unheld {
		return nil, nil
	}
	awaited, err := capi.AwaitedStatus(ctx, r.Client, s.cluster)
	if awaited == "" {
		return nil, err
	}
	next := moving("%s: lacks its status, as after clusterctl move. The upgrade goes on once Cluster API has rebuilt that.", awaited)
	// A move creates the ClusterUpgrade anew, so its age is the time since it arrived.
	if next.Stalled = time.Since(s.upgrade.CreationTimestamp.Time) > arrivalPatience; next.Stalled {
		next.Message += " Check that object's conditions and its provider, and delete a Machine whose host is gone. A cancel waits too; spec.abandon does not."
	}
	return next, nil
}

func moving(format string, object string) *decision {
	return new(wait(inplacev1.ClusterUpgradeWaiting, movingReason, fmt.Sprintf(format, object)))
}

// yield changes a decision so that an upgrade whose Cluster someone else has paused comes to a state that can be
// moved. It is pure.
func yield(s *situation, next decision) decision {
	flying := s.machines.where(inFlight)
	draining := s.machines.where(func(m *inplacev1.MachineUpgrade) bool { return inFlight(m) && m.Spec.Goal == inplacev1.GoalDrain })
	switch {
	case s.clusterDeleted, next.action == abandonMachines:
	case s.hold.State == capi.Released && next.action == nothing:
		next.Outcome = outcome.Stalled("PausedDuringHold", fmt.Sprintf(
			"%s: cannot be accepted by Cluster API, since someone else has paused the Cluster. Unset its spec.paused. "+
				"If that was clusterctl move, stop it first: it has moved nothing, and can be repeated once the hold has ended.", s.hold.Pool))
	case s.hold.State == capi.Armed && next.action == endHold:
		next.Message = "Disarming the guard, since someone else has paused the Cluster."
	case s.hold.State != capi.Unheld:
	case len(draining) > 0:
		// They would not be upgraded during the pause, and so would stay drained and in flight for good.
		return stopping(draining...)
	case len(flying) > 0 && next.action == nothing:
		next.Message += " Someone else has paused the Cluster, so nothing starts after this Machine, and clusterctl move waits for it."
	case next.action == discard, next.action == succeed && s.claimed:
		// clusterctl fails half-way if an object that it has listed is gone. And workers that it has deleted
		// would look like workers with nothing left to do.
		finding, _ := s.blocker()
		return blocked(finding)
	}
	return next
}

// movable reports whether the objects hold all that another manager needs in order to go on. It is pure.
func movable(s *situation, next decision) bool {
	unsaved := s.hookRunsWhere(func(run *inplacev1.HookRun) bool { return !savedstatus.On(run) || !run.DeletionTimestamp.IsZero() })
	return next.action == nothing && s.machines != nil && len(unsaved) == 0 && len(s.machines.where(func(m *inplacev1.MachineUpgrade) bool {
		preparing := m.Spec.Goal == inplacev1.GoalStage && !ended(m)
		return !m.DeletionTimestamp.IsZero() || (!preparing && (!atRest(m) || !savedstatus.On(m)))
	})) == 0
}

// offerMove lifts the block, or puts it back, while someone else has the Cluster paused.
func (r *Reconciler) offerMove(ctx context.Context, s *scope, next decision) error {
	if !s.pausedByOthers() || finished(s.upgrade) || next.Reason == movingReason {
		return nil
	}
	// The guard would refuse the Machines at the destination, and a deletion would not arrive there.
	free := movable(&s.situation, next) && capi.HoldOn(s.cluster).State == capi.Unheld && s.upgrade.DeletionTimestamp.IsZero()
	return errors.Wrap(client.IgnoreNotFound(metadata.Change(ctx, r.Client, s.upgrade, func(upgrade *inplacev1.ClusterUpgrade) {
		if capi.SetBlocksMove(upgrade, !free); free {
			savedstatus.SaveCluster(upgrade)
		}
	})), "telling clusterctl whether it may move the Cluster")
}

func (s *scope) pausedByOthers() bool { return s.cluster != nil && capi.PausedByOthers(s.cluster) }

// retire saves the status of a finished ClusterUpgrade and lets go of it. It returns for how long it still blocks a move.
func (r *Reconciler) retire(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) (blocks time.Duration, _ error) {
	if left := time.Until(upgrade.Status.FinishedAt.Add(clusterctlPatience)); left > 0 && capi.BlocksMove(upgrade) && !upgrade.Status.StartedAt.IsZero() {
		cluster := &clusterv1.Cluster{}
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: upgrade.Namespace, Name: upgrade.Spec.ClusterName}, cluster)
		if client.IgnoreNotFound(err) != nil {
			return 0, errors.Wrap(err, "reading the Cluster")
		}
		if err == nil && !capi.PausedByOthers(cluster) {
			blocks = left
		}
	}
	return blocks, errors.Wrap(client.IgnoreNotFound(metadata.Change(ctx, r.Client, upgrade, func(upgrade *inplacev1.ClusterUpgrade) {
		savedstatus.SaveCluster(upgrade)
		capi.SetBlocksMove(upgrade, blocks > 0)
		controllerutil.RemoveFinalizer(upgrade, inplacev1.Finalizer)
	})), "saving the status")
}
