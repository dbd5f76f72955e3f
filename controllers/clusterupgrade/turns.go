package clusterupgrade

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// startMachines gives Machines their turn.
func (r *Reconciler) startMachines(ctx context.Context, s *scope, names []string) error {
	for _, name := range names {
		spec := s.machineSpec(s.snapshot.Machine(name), inplacev1.GoalDrain)
		spec.Recovery = s.recovering
		if err := r.updateMachineUpgrade(ctx, s.machines[name], spec); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) upgradeMachines(ctx context.Context, s *scope, names []string) error {
	if spec := s.machines[names[0]].Spec; spec.ControlPlane && !spec.KeepsVersion {
		if err := s.prepareKubeadm(ctx); err != nil {
			return err
		}
	}
	return r.setGoal(ctx, s, names, inplacev1.GoalUpgrade)
}

// fillPace starts more workers on the observation that has just let others be upgraded. In a wide pool one is nearly
// always drained, and a free place would otherwise wait for an observation in which none is.
func (r *Reconciler) fillPace(ctx context.Context, s *scope, taken decision) (decision, error) {
	pool := s.machines[taken.machines[0]].Spec.Pool
	if s.hold.State == capi.Unheld {
		more, err := r.choose(ctx, s)
		if err == nil && more.action == drainMachine {
			taken, err = r.act(ctx, s, more)
		}
		if err != nil {
			return taken, err
		}
	}
	r.recordWorkers(ctx, s, pool)
	return taken, nil
}

// recordWorkers gives the version to a pool's Machines that are done, so that its hold stays short. Cluster API makes
// much of each write, so that waits until no machine does, unless more are done than two rounds' worth.
func (r *Reconciler) recordWorkers(ctx context.Context, s *scope, id string) {
	objects, standing := s.snapshot.Pool(id), s.pools[id]
	if objects == nil || standing.controlPlane {
		return
	}
	awaited := s.machines.where(func(m *inplacev1.MachineUpgrade) bool { return inFlight(m) && m.Spec.Goal == inplacev1.GoalDrain })
	unrecorded := slices.DeleteFunc(slices.Clone(objects.Machines), func(m *clusterv1.Machine) bool {
		return !s.verifiedAtTarget(m.Name) || m.Spec.Version == s.target.String()
	})
	if len(awaited) > 0 && len(unrecorded) <= 2*standing.pace.MaxUnavailable {
		return
	}
	to := s.handBackTo()
	to.Except = standing.behind
	if err := capi.RecordWorkers(ctx, r.Client, objects, to); err != nil && !apierrors.IsConflict(err) {
		ctrl.LoggerFrom(ctx).Error(err, "Leaving the upgraded workers to the hand-back")
	}
}
