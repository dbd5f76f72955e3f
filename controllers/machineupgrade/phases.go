package machineupgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fence"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// patience is how long a node's report may take before we ask for a person. We go on waiting.
const patience = 10 * time.Minute

// advance does the work of the current phase. A phase is written to the status before its work begins, so
// whoever reads it after a crash knows what may have been started.
func (r *Reconciler) advance(ctx context.Context, s *scope) (outcome.Outcome, error) {
	phase := s.upgrade.Status.Phase
	stopping := s.upgrade.Spec.Goal == inplacev1.GoalStop || !s.upgrade.DeletionTimestamp.IsZero()
	switch {
	case s.awaitsMove():
		return s.awaitMove(), nil
	case s.leaving():
		return r.stop(ctx, s, "its Machine or Cluster is being deleted")
	case phase == inplacev1.MachineUpgradeCleaningUp:
		return r.cleanUp(ctx, s), nil
	case s.upgrade.Spec.Goal == inplacev1.GoalAbandon:
		return r.stop(ctx, s, "the upgrade was abandoned")
	case phase == inplacev1.MachineUpgradeUpgrading:
		return r.followChange(ctx, s) // A job that was started always ends.
	case stopping:
		return r.stop(ctx, s, "the upgrade was cancelled or has put its turn off")
	case phase == "" && s.upgrade.Spec.Goal != inplacev1.GoalStage:
		// A restore has dropped the status of work that had not ended. The goal was given for a moment that is long past.
		return r.stop(ctx, s, "its status was lost")
	case machineupgrades.Ended(s.upgrade):
		return r.afterTheEnd(ctx, s)
	}

	switch phase {
	case inplacev1.MachineUpgradeInspecting:
		return r.follow(ctx, s, job.Inspect, inplacev1.MachineUpgradeStaging)
	case inplacev1.MachineUpgradeStaging:
		return r.follow(ctx, s, job.Stage, inplacev1.MachineUpgradeStaged)
	case inplacev1.MachineUpgradeStaged:
		return r.shield(ctx, s)
	case inplacev1.MachineUpgradeChecking:
		// Staging may be days ago. A node that cannot be reached any more is not drained.
		return r.follow(ctx, s, job.Inspect, inplacev1.MachineUpgradeDraining)
	case inplacev1.MachineUpgradeDraining:
		return r.drain(ctx, s)
	case inplacev1.MachineUpgradeDrained:
		if s.upgrade.Spec.Goal != inplacev1.GoalUpgrade {
			return s.working(outcome.NoTimer), nil
		}
		return s.enter(inplacev1.MachineUpgradeUpgrading), nil
	case inplacev1.MachineUpgradeVerifying:
		return r.verify(ctx, s)
	default:
		return s.enter(inplacev1.MachineUpgradeInspecting), nil
	}
}

// shield waits for the Machine's turn, and then keeps MachineHealthChecks off it.
func (r *Reconciler) shield(ctx context.Context, s *scope) (outcome.Outcome, error) {
	if s.upgrade.Status.NothingDue && s.upgrade.Spec.Goal == inplacev1.GoalStage && !capi.Unfinished(s.machine) {
		return s.working(outcome.NoTimer), r.noteSoftware(ctx, s)
	}
	if s.upgrade.Spec.Goal == inplacev1.GoalStage || s.upgrade.Spec.DryRun {
		return s.working(outcome.NoTimer), nil
	}
	if capi.Flagged(s.machine) {
		return outcome.Blocked(preflight.Flagged(s.machine)), r.leave(ctx, s)
	}
	if err := fence.Check(ctx, r.Client, s.upgrade); err != nil {
		return outcome.Outcome{}, err
	}
	// It came with the goal, unless the Machine was let go since or an earlier release gave that.
	if err := finalizer.Add(ctx, r.Client, s.upgrade); err != nil {
		return outcome.Outcome{}, err
	}
	if err := capi.Shield(ctx, r.Client, s.machine); err != nil {
		return outcome.Outcome{}, err
	}
	return s.enter(inplacev1.MachineUpgradeChecking), nil
}

// verify waits until the cluster sees what the agent saw on the node.
func (r *Reconciler) verify(ctx context.Context, s *scope) (outcome.Outcome, error) {
	const remedy = "Check the kubelet's log. To upgrade the node again, delete its MachineUpgrade."
	spec := s.upgrade.Spec
	var node workload.Node
	var err error
	if !spec.Recovery {
		node, err = r.observeNode(ctx, s)
	}
	switch {
	case err != nil:
		return s.await(fmt.Sprintf("cannot be observed: %v.", err), remedy), nil
	case len(node.Running) > 0 && !s.isTarget(node.Running[0]):
		// The agent has seen the Node report the new kubelet, so this is no delay.
		return outcome.Stalled("VersionReverted", s.about(fmt.Sprintf("was upgraded, and reports %s again, as after a rollback at its console. Find out why, and delete MachineUpgrade/%s to upgrade it again.",
			node.Running[0], s.upgrade.Name))), nil
	case node.Problem != "":
		return s.await(node.Problem+".", remedy), nil
	case slices.ContainsFunc(node.Running, func(v version.Version) bool { return !s.isTarget(v) }):
		return s.await(fmt.Sprintf("Node %s does not report %s throughout yet.", spec.NodeName, spec.Version), remedy), nil
	}

	if err := r.removeMarks(ctx, s); err != nil {
		return outcome.Outcome{}, err
	}
	if err := r.noteSoftware(ctx, s); err != nil {
		return outcome.Outcome{}, err
	}
	return s.enter(inplacev1.MachineUpgradeCleaningUp), nil
}

// cleanUp frees the node's disk. The node is upgraded and in service by now, so the next one does not wait for
// this, and a failure is only a warning.
func (r *Reconciler) cleanUp(ctx context.Context, s *scope) outcome.Outcome {
	result, err := r.follow(ctx, s, job.CleanUp, inplacev1.MachineUpgradeSucceeded)
	if err != nil || result.Stalled {
		if err != nil {
			result.Message = err.Error()
		}
		s.warn(job.Warning{Check: "CleanUpFailed", Message: "keeps its downloaded files until its next upgrade. " + strings.TrimPrefix(result.Message, s.about(""))})
		result = s.enter(inplacev1.MachineUpgradeSucceeded)
	}
	result.Succeeded = s.upgrade.Status.Phase == inplacev1.MachineUpgradeSucceeded
	return result
}

func (r *Reconciler) stop(ctx context.Context, s *scope, why string) (outcome.Outcome, error) {
	r.runner.Forget(client.ObjectKeyFromObject(s.upgrade))
	if err := r.leave(ctx, s); err != nil || machineupgrades.Ended(s.upgrade) {
		return outcome.Of(s.upgrade), err
	}
	if status := s.upgrade.Status; status.NothingDue && !s.leaving() && !capi.Unfinished(s.machine) {
		// The stop may have come before the note.
		if err := r.noteSoftware(ctx, s); err != nil {
			return outcome.Outcome{}, err
		}
		why = "nothing was due on it"
	}
	s.enter(inplacev1.MachineUpgradeCancelled)
	return outcome.Working("Cancelled", s.about("stopped, because "+why+"."), outcome.NoTimer), nil
}

func (s *scope) leaving() bool {
	return s.cluster == nil || s.machine == nil || !s.cluster.DeletionTimestamp.IsZero() || !s.machine.DeletionTimestamp.IsZero()
}

func (s *scope) enter(phase inplacev1.MachineUpgradePhase) outcome.Outcome {
	s.upgrade.Status.Phase, s.upgrade.Status.Step = phase, ""
	return s.working(outcome.AtOnce)
}

// working is the outcome of a phase in which all is well.
func (s *scope) working(lookAgain time.Duration) outcome.Outcome {
	status, target := s.upgrade.Status, s.upgrade.Spec.Version
	message := map[inplacev1.MachineUpgradePhase]string{
		inplacev1.MachineUpgradeInspecting: "being inspected",
		inplacev1.MachineUpgradeStaging:    "downloading " + target,
		inplacev1.MachineUpgradeStaged:     "has " + target + " staged and waits for its turn",
		inplacev1.MachineUpgradeChecking:   "being checked once more",
		inplacev1.MachineUpgradeDraining:   "being made ready for " + target,
		inplacev1.MachineUpgradeDrained:    "is ready for " + target,
		inplacev1.MachineUpgradeUpgrading:  "being upgraded to " + target,
		inplacev1.MachineUpgradeVerifying:  "waiting for its Node to report " + target,
		inplacev1.MachineUpgradeCleaningUp: "removing what the upgrade left on its disk",
		inplacev1.MachineUpgradeSucceeded:  "runs " + target + " and is healthy",
	}[status.Phase]
	if s.upgrade.Spec.KeepsVersion {
		message = cmp.Or(maintaining(status), message)
	}
	if s.upgrade.Spec.DryRun && status.Phase == inplacev1.MachineUpgradeStaging {
		message = "being checked for " + target
	} else if s.upgrade.Spec.DryRun && status.Phase == inplacev1.MachineUpgradeStaged {
		message = "has passed its checks for " + target
	}
	if strings.HasPrefix(status.Step, "Rollback") {
		message = "being rolled back, since its upgrade has failed"
	}
	if status.Step != "" {
		message += " (step " + status.Step + ")"
	}
	return outcome.Working(string(status.Phase), s.about(message+"."), lookAgain)
}

// await is the outcome while the workload cluster does not show the node as upgraded and healthy.
func (s *scope) await(what, remedy string) outcome.Outcome {
	waited := time.Since(s.upgrade.Status.PhaseSince.Time)
	if waited > patience {
		return outcome.Stalled("NotVerified", s.about(what+" "+remedy))
	}
	return outcome.Working(string(s.upgrade.Status.Phase), s.about(what), outcome.Backoff(waited, outcome.Soon))
}

// awaited returns what to watch in the workload cluster, after a reconcile that began in that phase and had that result.
func (s *scope) awaited(began inplacev1.MachineUpgradePhase, result outcome.Outcome) []workload.Subject {
	switch node := s.upgrade.Spec.NodeName; {
	case s.upgrade.Status.Phase != began || s.leaving():
		return nil // The new phase may well have nothing to wait for.
	case began == inplacev1.MachineUpgradeDraining && result.Reason == machineupgrades.DrainBlocked:
		return []workload.Subject{workload.PodsOn(node), workload.DisruptionBudgets}
	case began == inplacev1.MachineUpgradeDraining:
		return []workload.Subject{workload.PodsOn(node)}
	case began == inplacev1.MachineUpgradeVerifying:
		return []workload.Subject{workload.NodeNamed(node), workload.ControlPlanePods}
	default:
		return nil
	}
}

func (s *scope) about(message string) string {
	return "Machine/" + s.upgrade.Spec.MachineName + ": " + message
}
