package clusterupgrade

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
)

// guardPatience is how long the API server may take to notice the guard's label.
const guardPatience = 20 * time.Second

// act takes the action, and returns the decision with the outcome that it really had.
// Every action can be cut short and taken again.
func (r *Reconciler) act(ctx context.Context, s *scope, next decision) (decision, error) {
	if next.action != nothing {
		logging.Message(ctx, next.Message, "action", next.action, "reason", next.Reason)
	}
	var err error
	switch next.action {
	case nothing:
	case claim:
		err = capi.Claim(ctx, r.Client, s.cluster, s.upgrade.Name)
	case reserve:
		err = s.reservation.Write(ctx, r.Client)
	case stage:
		err = r.stage(ctx, s, next.machines)
	case begin:
		err = r.begin(ctx, s)
	case pin:
		err = r.pin(ctx, s)
	case runHooks:
		err = r.runHooks(ctx, s, next.hooks)
	case arm:
		return r.arm(ctx, s, next)
	case pause:
		return r.underGuard(ctx, s, next, capi.Pause)
	case drainMachine:
		err = r.startMachines(ctx, s, next.machines)
	case upgradeMachine:
		err = r.upgradeMachines(ctx, s, next.machines)
	case record:
		return r.record(ctx, s, next)
	case release:
		// The guard may have been uninstalled during the hop, and this is the moment that it is for.
		if s.planned && !s.givenUp() {
			return r.underGuard(ctx, s, next, capi.Release)
		}
		err = capi.Release(ctx, r.Client, s.cluster)
	case endHold:
		err = capi.EndHold(ctx, r.Client, s.cluster)
	case discard:
		err = r.discard(ctx, s.machines.named(next.machines))
	case wake:
		err = s.snapshot.Wake(ctx, r.Client, next.machines)
	case conclude:
		err = r.conclude(ctx, s)
	case restoreHold:
		err = capi.Renew(ctx, r.Client, s.cluster)
	case retreat:
		err = r.retreat(ctx, s)
	case stop:
		err = r.setGoal(ctx, s, next.machines, inplacev1.GoalStop)
	case abandonMachines:
		err = r.setGoal(ctx, s, next.machines, inplacev1.GoalAbandon)
	case succeed, cancel:
		err = r.finish(ctx, s, next.Succeeded)
	}
	return next, err
}

func (r *Reconciler) stage(ctx context.Context, s *scope, names []string) error {
	for _, machine := range s.snapshot.Machines {
		if slices.Contains(names, machine.Name) {
			if err := r.createMachineUpgrade(ctx, s, machine); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reconciler) arm(ctx context.Context, s *scope, next decision) (decision, error) {
	if !s.cancelled {
		if err := s.heldHandBack(s.snapshot.Pool(next.pool), pool{}).Rehearse(ctx, r.Client); err != nil {
			return refused(next, next.pool, err)
		}
	}
	return next, capi.Arm(ctx, r.Client, s.cluster, next.pool, s.target)
}

// underGuard changes the hold once the guard is seen to work.
func (r *Reconciler) underGuard(ctx context.Context, s *scope, next decision, change func(context.Context, client.Client, *clusterv1.Cluster) error) (decision, error) {
	live, err := capi.GuardIsLive(ctx, r.Client, s.snapshot.Machines[0])
	switch {
	case err != nil:
	case live:
		err = change(ctx, r.Client, s.cluster)
	case s.now.Sub(s.hold.Since) < guardPatience:
		next.LookAgain = 50 * time.Millisecond
	default:
		next.Outcome = outcome.Stalled("GuardNotInstalled",
			"ValidatingAdmissionPolicy/capi-inplace-guard: is not in force, so nothing would keep Cluster API from replacing Machines. Install it and its binding.")
	}
	return next, err
}

// prepareKubeadm does what KCP does before a rollout, and leaves undone without one.
func (s *scope) prepareKubeadm(ctx context.Context) error {
	if err := s.workload.GrantKubeadmPermissions(ctx, s.target); err != nil {
		return err
	}
	if err := s.configureCoreDNS(ctx, false); err != nil {
		return err
	}
	before, after := s.featureGates()
	return s.workload.ChangeFeatureGates(ctx, before, after, s.upgrade)
}

func (s *scope) featureGates() (before, after map[string]bool) {
	kcp := s.snapshot.ControlPlane
	return capi.FeatureGates(kcp, declared(kcp.Spec.Version)), capi.FeatureGates(kcp, s.target)
}

func (r *Reconciler) record(ctx context.Context, s *scope, next decision) (decision, error) {
	held := s.pools[s.hold.Pool]
	if held.controlPlane && s.planned && len(held.remaining) == 0 {
		// Both are done already, unless every node came to the version in some other way. Before a rollout, KCP does them.
		if err := s.prepareKubeadm(ctx); err != nil {
			return next, err
		}
		if err := s.workload.SetConfiguredVersion(ctx, s.target, s.upgrade); err != nil {
			return next, err
		}
		if s.certificates != nil {
			if err := s.workload.ChangeSANs(ctx, s.certificates.Work.AddSANs, s.certificates.Work.RemoveSANs, s.upgrade); err != nil {
				return next, err
			}
		}
	}
	// Cluster API's time to answer counts from these writes, not from the start of the hop.
	if err := capi.Renew(ctx, r.Client, s.cluster); err != nil {
		return next, err
	}
	if err := s.heldHandBack(s.snapshot.Pool(s.hold.Pool), held).Write(ctx, r.Client); err != nil {
		return refused(next, s.hold.Pool, err)
	}
	return next, nil
}

// refused stalls on a write that admission has refused or undone, and passes any other error on.
func refused(next decision, pool string, err error) (decision, error) {
	if !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) && !errors.Is(err, capi.ErrUndone) {
		return next, err
	}
	next.Outcome = outcome.Stalled("HandBackRefused", fmt.Sprintf("%s: cannot be given the new version: %v. Remove that obstacle.", pool, err))
	return next, nil
}

// retreat gives up a control-plane hop in which no machine has changed.
func (r *Reconciler) retreat(ctx context.Context, s *scope) error {
	// Only an abandon gets here without the workload cluster.
	if s.planned {
		before, after := s.featureGates()
		if err := s.workload.ChangeFeatureGates(ctx, after, before, s.upgrade); err != nil {
			return err
		}
		if err := s.configureCoreDNS(ctx, true); err != nil {
			return err
		}
	}
	// A node that has rolled back puts this back itself, unless it could not reach the cluster.
	if s.state.ConfiguredVersion.Equal(s.target) {
		if err := s.workload.SetConfiguredVersion(ctx, declared(s.snapshot.ControlPlane.Spec.Version), s.upgrade); err != nil {
			return err
		}
	}
	return capi.Release(ctx, r.Client, s.cluster)
}

func (r *Reconciler) discard(ctx context.Context, all []*inplacev1.MachineUpgrade) error {
	for _, m := range all {
		if err := r.Client.Delete(ctx, m); client.IgnoreNotFound(err) != nil {
			return errors.Wrapf(err, "deleting %s", capi.ID(m))
		}
	}
	return nil
}

func (r *Reconciler) setGoal(ctx context.Context, s *scope, names []string, goal inplacev1.MachineUpgradeGoal) error {
	for _, name := range names {
		spec := s.machines[name].Spec
		spec.Goal = goal
		if err := r.updateMachineUpgrade(ctx, s.machines[name], spec); err != nil {
			return err
		}
	}
	return nil
}

// cleanWorkload removes the marks that outlive a MachineUpgrade: those of a node that was left unfinished, and
// what the pod transport has made.
func (r *Reconciler) cleanWorkload(ctx context.Context, s *scope) error {
	// A dry run has set no mark, and shares the transport's objects with whoever else is at work.
	alone := s.dryRun && len(s.machines) > 0 && !s.othersAtWork && capi.Claimant(s.cluster) == ""
	if s.clusterDeleted || (!s.claimed && !alone) {
		return nil
	}
	var machines clusterv1.MachineList
	if err := r.Client.List(ctx, &machines, client.InNamespace(s.cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: s.cluster.Name}); err != nil {
		return errors.Wrap(err, "listing Machines")
	}
	cluster, away := r.Workloads.Connect(ctx, s.cluster)
	for i := range machines.Items {
		if machine := &machines.Items[i]; s.claimed && capi.Marked(machine) {
			if away == nil {
				// A cancel gets past an error, and nothing would lift this cordon afterwards.
				away = retry.OnError(retry.DefaultBackoff, func(err error) bool { return s.planned && !apierrors.IsConflict(err) }, func() error {
					return cluster.Uncordon(ctx, machine.Status.NodeRef.Name)
				})
			}
			// A shield that stayed would keep Cluster API from repairing the very Machine that needs it.
			if apierrors.IsConflict(away) {
				return away
			} else if err := capi.Unmark(ctx, r.Client, machine); err != nil {
				return err
			}
		}
	}
	if away != nil {
		return away
	}
	ctx, cancel := context.WithTimeout(ctx, outcome.Later)
	defer cancel()
	return pod.CleanUp(ctx, cluster.Config())
}

// finish removes the last marks. The status is written afterwards, so whoever sees the end finds none.
func (r *Reconciler) finish(ctx context.Context, s *scope, succeeded bool) error {
	if err := r.cleanWorkload(ctx, s); err != nil && (succeeded || apierrors.IsConflict(err)) {
		return err
	} else if err != nil {
		// A cluster that cannot be reached is a common reason to cancel, and must not keep that from working.
		ctrl.LoggerFrom(ctx).Error(err, "Leaving our marks in the workload cluster")
	}
	if err := r.dropHooks(ctx, s); err != nil {
		return err
	}
	if succeeded && s.planned {
		if err := r.noteSoftware(ctx, s); err != nil {
			return err
		}
	} else if s.unasked() && s.cluster != nil && !s.clusterDeleted {
		if err := capi.PostponeUpkeep(ctx, r.Client, s.cluster, s.now.Add(s.upkeepPause())); err != nil {
			return err
		}
	}
	for _, request := range s.requests {
		if (succeeded || s.abandoned) && !s.dryRun && s.only == "" && s.asksForUs(request) {
			if err := request.Fulfil(ctx, r.Client); err != nil {
				return err
			}
		}
	}
	if s.claimed {
		if err := capi.EndHold(ctx, r.Client, s.cluster); err != nil {
			return err
		}
		if err := capi.EndReservation(ctx, r.Client, s.cluster); err != nil {
			return err
		}
		if err := capi.Unclaim(ctx, r.Client, s.cluster); err != nil {
			return err
		}
	}
	s.upgrade.Status.FinishedAt = metav1.Now()
	return nil
}
