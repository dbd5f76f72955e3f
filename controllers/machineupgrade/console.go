package machineupgrade

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const rolledBackCheck = "RolledBack"

// afterTheEnd deals with the marks, and then looks out for a rollback at the node's console.
func (r *Reconciler) afterTheEnd(ctx context.Context, s *scope) (outcome.Outcome, error) {
	result := outcome.Of(s.upgrade)
	if err := r.leave(ctx, s); err != nil {
		return result, err
	}
	switch status := s.upgrade.Status; {
	case status.Phase == inplacev1.MachineUpgradeFailed && !s.upgrade.Spec.DryRun && !status.RolledBack && capi.Unfinished(s.machine):
		return r.noticeRepair(ctx, s, result)
	case status.Phase == inplacev1.MachineUpgradeSucceeded:
		r.runner.Forget(client.ObjectKeyFromObject(s.upgrade))
		return result, r.noticeReversal(ctx, s)
	default:
		r.runner.Forget(client.ObjectKeyFromObject(s.upgrade))
		return result, nil
	}
}

// noticeRepair lifts the marks from a node that was left between two versions, once its agent says that it has
// been rolled back. The cluster cannot show that, but it shows when asking is worthwhile.
func (r *Reconciler) noticeRepair(ctx context.Context, s *scope, result outcome.Outcome) (outcome.Outcome, error) {
	result.LookAgain = outcome.Later
	current := r.runner.Status(client.ObjectKeyFromObject(s.upgrade))
	if current.JobID == jobID(s.upgrade) {
		switch {
		case current.Succeeded() && current.Journal.Facts.RolledBackFrom == s.upgrade.Spec.Version:
			if err := r.removeMarks(ctx, s); err != nil {
				return result, err
			}
			s.upgrade.Status.RolledBack = true
			return outcome.Stalled(rolledBackCheck, s.about(fmt.Sprintf(
				"was rolled back at its console, and works. Correct what made its upgrade fail, and delete MachineUpgrade/%s to try again.", s.upgrade.Name))), nil
		case !current.EndedAt.IsZero() && time.Since(current.EndedAt) > outcome.Idle/2:
			s.upgrade.Status.Retries++ // The node would answer this ID as before.
		}
		return result, nil
	}

	node, err := r.observeNode(ctx, s)
	if err != nil || node.Problem != "" || slices.ContainsFunc(node.Running, s.isTarget) {
		return result, nil //nolint:nilerr // A cluster that is away is no news of the node.
	}
	chosen, err := r.Policies.Get(ctx, s.cluster, s.upgrade.Spec.Policy)
	if err != nil {
		return result, nil //nolint:nilerr // The ClusterUpgrade reports that, and the cause of the failure must stay.
	}
	if access, err := chosen.Unlock(ctx); err == nil {
		_ = r.deliver(ctx, s, access, newJob(s.upgrade, job.Inspect, chosen, job.Source{}), "") // Likewise.
	}
	return result, nil
}

// noticeReversal warns of a node that has gone back since its upgrade was handed back. While the Cluster is
// claimed, that is its ClusterUpgrade's business.
func (r *Reconciler) noticeReversal(ctx context.Context, s *scope) error {
	spec := s.upgrade.Spec
	reported, err := version.Parse(ptr.Deref(s.machine.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion)
	if err != nil || s.isTarget(reported) || s.machine.Spec.Version != spec.Version || capi.Claimant(s.cluster) != "" ||
		slices.ContainsFunc(s.upgrade.Status.Warnings, func(f inplacev1.Finding) bool { return f.Check == rolledBackCheck }) {
		return nil //nolint:nilerr // A Machine that reports no version reports no rollback.
	}
	// The Machine's status may be as old as the last pause.
	node, err := r.observeNode(ctx, s)
	if err != nil || !slices.ContainsFunc(node.Running, reported.Equal) {
		return err
	}
	message := fmt.Sprintf("runs %s, though it was upgraded to %s and still declares that. Request %[2]s again to upgrade it.", reported, spec.Version)
	s.warn(job.Warning{Check: rolledBackCheck, Message: message})
	r.events.Eventf(s.machine, s.upgrade, corev1.EventTypeWarning, rolledBackCheck, "UpgradeInPlace", "%s", s.about(message))
	return nil
}

func (r *Reconciler) observeNode(ctx context.Context, s *scope) (workload.Node, error) {
	cluster, err := r.Workloads.Connect(ctx, s.cluster)
	if err != nil {
		return workload.Node{}, err
	}
	return cluster.ObserveNode(ctx, s.upgrade.Spec.NodeName, s.upgrade.Spec.ControlPlane, workload.VouchedBy(s.upgrade, time.Now()))
}

func (s *scope) isTarget(running version.Version) bool {
	target, err := version.Parse(s.upgrade.Spec.Version)
	return err == nil && release.Runs(running, target, s.upgrade.Spec.Artifacts)
}
