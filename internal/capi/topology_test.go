package capi

import (
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAHeldSequenceDefersThePoolsAfterItToo(t *testing.T) {
	for annotation, want := range map[string]string{
		"unrelated": "",
		clusterv1.ClusterTopologyDeferUpgradeAnnotation:        "b",
		clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation: "bc",
	} {
		s := &Snapshot{Cluster: &clusterv1.Cluster{}}
		s.Cluster.Spec.Topology.Workers.MachineDeployments = []clusterv1.MachineDeploymentTopology{
			{Name: "a"}, {Name: "b", Metadata: clusterv1.ObjectMeta{Annotations: map[string]string{annotation: ""}}}, {Name: "c"},
		}
		var deferred string
		for _, name := range strings.Split("abc", "") {
			pool := deploymentPool("v1.33.4", nil)
			pool.deployment.Labels = map[string]string{clusterv1.ClusterTopologyOwnedLabel: "", clusterv1.ClusterTopologyMachineDeploymentNameLabel: name}
			if s.DeferredBy(pool) != "" {
				deferred += name
			}
		}
		if deferred != want {
			t.Errorf("with %s on b, %q are deferred, want %q", annotation, deferred, want)
		}
	}
}
