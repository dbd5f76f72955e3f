package machineupgrade

import (
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/index"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	defaultDrainTimeout = 10 * time.Minute

	// usualDrain is how long the pods that are leaving go unnamed, unless one is in the way. Each new list is a write.
	usualDrain = 5 * time.Second
)

// drain takes the node out of service.
func (r *Reconciler) drain(ctx context.Context, s *scope) (outcome.Outcome, error) {
	// The shield does not cancel a verdict that was on its way. Such a Machine is left to Cluster API.
	if capi.Flagged(s.machine) {
		return s.enter(inplacev1.MachineUpgradeStaged), nil
	}
	if s.upgrade.Spec.Recovery {
		return s.enter(inplacev1.MachineUpgradeDrained), nil
	}
	now := time.Now()
	progress, err := r.drainNode(ctx, s, now.Sub(s.drainDeadline()))
	switch {
	case err == nil:
		return s.afterDraining(progress, now), nil
	case apierrors.IsConflict(err) || !s.upgrade.Spec.Drain || now.Before(s.drainDeadline()):
		return outcome.Outcome{}, err
	default:
		// What does not pass, such as an invalid MachineDrainRule, must not keep the node cordoned for ever.
		return s.failDrain(err.Error() + "."), nil
	}
}

func (r *Reconciler) drainNode(ctx context.Context, s *scope, overdue time.Duration) (workload.DrainProgress, error) {
	cluster, err := r.Workloads.Connect(ctx, s.cluster)
	if err != nil {
		return workload.DrainProgress{}, err
	}
	if !s.upgrade.Spec.Drain {
		return workload.DrainProgress{}, cluster.DisableScaleDown(ctx, s.upgrade)
	}
	// The cache will do, since the drain also sees each cordon that is there already.
	var all inplacev1.MachineUpgradeList
	if err := r.cached.List(ctx, &all, client.InNamespace(s.cluster.Namespace), index.InFlight.Named(s.cluster.Name), client.UnsafeDisableDeepCopy); err != nil {
		return workload.DrainProgress{}, errors.Wrap(err, "listing MachineUpgrades")
	}
	request := workload.DrainRequest{Upgrade: s.upgrade, Machine: s.machine, Overdue: overdue}
	for i := range all.Items {
		if other := &all.Items[i]; other.Spec.Drain && !machineupgrades.Committed(other) {
			request.Draining = append(request.Draining, other.Spec.NodeName)
		}
	}
	return cluster.Drain(ctx, request)
}

// afterDraining is the outcome of one round of the drain. Its message has nothing that changes with time alone.
func (s *scope) afterDraining(progress workload.DrainProgress, now time.Time) outcome.Outcome {
	if progress.Deleted != "" {
		s.warn(job.Warning{Check: "PodsDeleted", Message: fmt.Sprintf("was not drained in time, so %s had to be deleted, as drain.onTimeout asks.", progress.Deleted)})
	}
	deadline, then := s.drainDeadline(), "The drain fails"
	if s.upgrade.Spec.DrainOptions.OnTimeout == inplacev1.DrainTimeoutDelete && !progress.Blocked {
		then = "What is left is deleted"
	}
	switch {
	case progress.Awaited == "":
		if progress.Left != "" {
			s.warn(job.Warning{Check: "PodsLeftOnNode", Message: "is upgraded with pods on it, which the new kubelet may restart. " + progress.Left})
		}
		return s.enter(inplacev1.MachineUpgradeDrained)
	case now.Before(deadline):
		waited := now.Sub(s.upgrade.Status.PhaseSince.Time)
		message := s.about(fmt.Sprintf("being drained. %s %s at %s.", progress.Awaited, then, deadline.UTC().Format(time.RFC3339)))
		// A watch shows when a pod has gone, but not every cause of a refusal.
		if progress.Blocked || progress.Refused {
			return outcome.Working(machineupgrades.DrainBlocked, message, outcome.Backoff(waited, outcome.Soon))
		} else if waited < usualDrain {
			return s.working(outcome.Soon)
		}
		return outcome.Working(string(inplacev1.MachineUpgradeDraining), message, outcome.Soon)
	case progress.Deleting:
		return outcome.Working(string(inplacev1.MachineUpgradeDraining), s.about("being drained by deleting its pods. "+progress.Awaited), outcome.Soon)
	default:
		return s.failDrain(progress.Awaited)
	}
}

// failDrain ends the MachineUpgrade. The next reconcile removes the marks, as after any failure.
func (s *scope) failDrain(cause string) outcome.Outcome {
	state := "The node was not changed, and goes back into service."
	if capi.Unfinished(s.machine) {
		state = "The node stays cordoned, since an earlier upgrade left it unfinished."
	}
	otherwise := fmt.Sprintf("To retry with a changed drain policy, run clusterctl inplace retry %s --reload-policy.", s.upgrade.Spec.ClusterName)
	if machineupgrades.FromHook(s.upgrade) {
		otherwise = "That also takes up a changed drain policy."
	}
	s.upgrade.Status.Phase = inplacev1.MachineUpgradeFailed
	result := outcome.Stalled(machineupgrades.DrainBlocked, s.about(fmt.Sprintf("was not drained within %s. %s %s Remove the obstacle, and delete MachineUpgrade/%s to try again. %s",
		s.drainTimeout(), cause, state, s.upgrade.Name, otherwise)))
	result.LookAgain = outcome.AtOnce
	return result
}

// drainTimeout is never the Machine's nodeDrainTimeoutSeconds, which says when to stop caring for the pods of a
// Machine that has to go.
func (s *scope) drainTimeout() time.Duration {
	if timeout := s.upgrade.Spec.DrainOptions.Timeout; timeout != nil {
		return timeout.Duration
	}
	return defaultDrainTimeout
}

func (s *scope) drainDeadline() time.Time { return s.upgrade.Status.PhaseSince.Add(s.drainTimeout()) }
