package metrics

import (
	"context"
	"slices"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

// longestStep is far beyond any job's timeout. More than that is a node's clock being set.
const longestStep = 24 * time.Hour

// rollback is a Cluster's latest. It outlasts its MachineUpgrade, which a retry may delete before the next scrape.
type rollback struct {
	at     time.Time
	reason string
}

// machineEvents counts only what differs between two states of one object. So nothing is counted again when a
// manager starts, a cache resyncs or a Cluster is moved.
func (r *reporter) machineEvents(ctx context.Context) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { r.recall(ctx, object.(*inplacev1.MachineUpgrade)) },
		UpdateFunc: func(oldObject, newObject any) {
			switch before, after := oldObject.(*inplacev1.MachineUpgrade), newObject.(*inplacev1.MachineUpgrade); {
			case before.UID != after.UID, // It was deleted and made again while the watch was down.
				before.Status.Phase == "" && savedstatus.On(before):
				r.recall(ctx, after)
			case before.ResourceVersion != after.ResourceVersion:
				r.count(ctx, before, after)
			}
		},
	}
}

// recall notes a rollback that an earlier manager has counted.
func (r *reporter) recall(ctx context.Context, m *inplacev1.MachineUpgrade) {
	if reason := rollbackReason(m); reason != "" {
		if cluster := r.clusterOf(ctx, m); cluster != nil {
			r.noteRollback(cluster, rollback{m.Status.PhaseSince.Time, reason})
		}
	}
}

func (r *reporter) count(ctx context.Context, before, after *inplacev1.MachineUpgrade) {
	cluster := r.clusterOf(ctx, after)
	if cluster == nil || after.Spec.DryRun {
		return
	}
	role := role(after.Spec.ControlPlane)
	switch after.Status.Phase {
	case before.Status.Phase:
	case inplacev1.MachineUpgradeSucceeded:
		r.counters.successes.WithLabelValues(role).Inc()
	case inplacev1.MachineUpgradeFailed:
		r.counters.failures.WithLabelValues(role, listed(reasons, outcome.Of(after).Reason)).Inc()
	}
	if reason := rollbackReason(after); reason != "" && rollbackReason(before) == "" {
		r.counters.rollbacks.WithLabelValues(role, reason).Inc()
		r.noteRollback(cluster, rollback{r.clock.Now(), reason})
	}
	for _, timing := range after.Status.Timings {
		switch {
		case timing.Duration == nil || timing.Duration.Duration < 0 || hadEnded(before, timing):
		case timing.Step == "" && slices.Contains(workingPhases, timing.Phase):
			r.counters.phases.WithLabelValues(role, string(timing.Phase)).Observe(timing.Duration.Seconds())
		case timing.Step != "" && timing.Duration.Duration <= longestStep:
			r.counters.steps.WithLabelValues(role, listed(steps, timing.Step)).Observe(timing.Duration.Seconds())
		}
	}
}

func hadEnded(m *inplacev1.MachineUpgrade, timing inplacev1.Timing) bool {
	return slices.ContainsFunc(m.Status.Timings, func(known inplacev1.Timing) bool {
		return known.Duration != nil && known.StartedAt.Equal(&timing.StartedAt) && known.Step == timing.Step && known.Phase == timing.Phase
	})
}

// rollbackReason is empty unless the node was rolled back. It waits for the phase Failed, which brings the reason.
func rollbackReason(m *inplacev1.MachineUpgrade) string {
	switch {
	case m.Status.Phase == inplacev1.MachineUpgradeFailed && m.Status.RolledBack:
		return listed(reasons, outcome.Of(m).Reason)
	case m.Status.Phase == inplacev1.MachineUpgradeSucceeded && slices.ContainsFunc(m.Status.Warnings, func(f inplacev1.Finding) bool { return f.Check == atConsole }):
		return atConsole
	default:
		return ""
	}
}

func (r *reporter) noteRollback(cluster *clusterv1.Cluster, latest rollback) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if latest.at.After(r.rollbacks[cluster.UID].at) {
		r.rollbacks[cluster.UID] = latest
	}
}

// clusterOf returns nil if the Cluster is gone, or is another manager's.
func (r *reporter) clusterOf(ctx context.Context, m *inplacev1.MachineUpgrade) *clusterv1.Cluster {
	cluster := &clusterv1.Cluster{}
	if r.cached.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: m.Spec.ClusterName}, cluster) != nil || !capi.Watched(cluster, r.watchFilter) {
		return nil
	}
	return cluster
}
