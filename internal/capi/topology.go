package capi

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/labels"
)

// InTopology reports whether the topology controller writes the pool.
func (s *Snapshot) InTopology(pool *Pool) bool {
	return s.Cluster.Spec.Topology.IsDefined() && (pool.controlPlane != nil || (pool.deployment != nil && labels.IsTopologyOwned(pool.deployment)))
}

// Deployment returns the pool's MachineDeployment, or nil. It must not be changed.
func (p *Pool) Deployment() *clusterv1.MachineDeployment { return p.deployment }

// DeferredBy says which annotation in the topology puts off the pool's upgrade, or returns "".
func (s *Snapshot) DeferredBy(pool *Pool) string {
	if pool.deployment == nil || !s.InTopology(pool) {
		return ""
	}
	// A held sequence also holds all that come after it.
	for _, entry := range s.Cluster.Spec.Topology.Workers.MachineDeployments {
		_, holds := entry.Metadata.Annotations[clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation]
		_, defers := entry.Metadata.Annotations[clusterv1.ClusterTopologyDeferUpgradeAnnotation]
		switch own := entry.Name == pool.deployment.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel]; {
		case holds:
			return fmt.Sprintf("the annotation %s of %s", clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation, entry.Name)
		case own && defers:
			return fmt.Sprintf("the annotation %s of %s", clusterv1.ClusterTopologyDeferUpgradeAnnotation, entry.Name)
		case own:
			return ""
		}
	}
	return ""
}

// TopologyFails reports whether the topology controller's last pass has ended with an error.
func (s *Snapshot) TopologyFails() bool {
	return conditions.GetReason(s.Cluster, clusterv1.ClusterTopologyReconciledCondition) == clusterv1.ClusterTopologyReconciledFailedReason
}

// AwaitedTopology says what the topology controller has yet to show, or "" once it has reconciled the Cluster as it
// is now. With upgrading it may still be waiting for Machines to reach their pool's version.
func (s *Snapshot) AwaitedTopology(upgrading bool) string {
	if !s.Cluster.Spec.Topology.IsDefined() {
		return ""
	}
	awaited := fmt.Sprintf("%s to show %s=True", ID(s.Cluster), clusterv1.ClusterTopologyReconciledCondition)
	switch shown := conditions.Get(s.Cluster, clusterv1.ClusterTopologyReconciledCondition); {
	case shown == nil || shown.ObservedGeneration != s.Cluster.Generation:
		return awaited
	case shown.Status == metav1.ConditionTrue:
		return ""
	case upgrading && (shown.Reason == clusterv1.ClusterTopologyReconciledClusterUpgradingReason ||
		shown.Reason == clusterv1.ClusterTopologyReconciledMachineDeploymentsUpgradeDeferredReason):
		return ""
	default:
		return fmt.Sprintf("%s (%s: %s)", awaited, shown.Reason, shown.Message)
	}
}
