//go:build e2e && e2efull

package e2e

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestAClusterClassIsUpgraded(t *testing.T) {
	g := NewWithT(t)
	cluster := createClusterFrom(t, lab.ClusterSpec{ControlPlanes: 1, Workers: 1, Edit: (*lab.Objects).UseClusterClass})
	ctx := within(t, 20*time.Minute)
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	expectUpgradedInPlace(t, cluster, before)

	object := &clusterv1.Cluster{}
	g.Expect(theLab.Client.Get(ctx, cluster.Key(""), object)).To(Succeed())
	g.Expect(object.Spec.Topology.Version).To(Equal(lab.NewVersion))
	g.Expect(conditions.IsTrue(object, clusterv1.ClusterTopologyReconciledCondition)).To(BeTrue(), "%+v", object.Status.Conditions)
}
