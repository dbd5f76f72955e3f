//go:build e2e && e2efull

package simulated

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func (c *cluster) awaitClusterUpgrade(version string, phase inplacev1.ClusterUpgradePhase, text string) {
	c.t.Helper()
	c.until("the ClusterUpgrade is "+string(phase)+" with "+text, func() bool {
		upgrade, err := c.ClusterUpgrade(c.ctx, version)
		return err == nil && upgrade.Status.Phase == phase && strings.Contains(upgrade.Status.Message, text)
	})
}

func TestTheHooksWaitForAClusterUpgrade(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 1, 1)
	c.Host("cp1").RefuseLogins(true)
	c.must(c.RequestUpgrade(c.ctx, nextPatch))
	c.awaitClusterUpgrade(nextPatch, inplacev1.ClusterUpgradeStalled, c.machine("cp1").Name)

	// The edit has to get past the admission policy, which is the first line of defence.
	const override = `"metadata": {"annotations": {"inplace.cluster.x-k8s.io/allow-rollout": %s}}`
	c.patch(c.Created.MachineDeployment, fmt.Sprintf(`{`+override+`, "spec": {"template": {"spec": {"version": %q}}}}`, `"1"`, nextPatch))
	c.patch(c.Created.MachineDeployment, fmt.Sprintf(`{`+override+`}`, "null"))
	c.awaitEvent("InPlaceUpdateBlocked", "is working on this Cluster")
	c.expectLeftAlone("cp1", "w1")
	c.Expect(c.machine("w1").Spec.Version).To(Equal(lab.OldVersion))

	c.patch(c.Created.LabCluster, `{"metadata": {"annotations": {"`+inplacev1.VersionAnnotation+`": null}}}`)
	c.expectWorkersUpgraded(nextPatch, "w1")
}

func TestAClusterUpgradeWaitsForTheHooks(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 1, 1)
	gate := c.Host("w1").HoldKubeadm()
	t.Cleanup(gate.Release)
	c.must(c.EditWorkerVersion(c.ctx, nextPatch))
	c.until("kubeadm runs on w1", gate.Waiting)

	c.must(c.RequestUpgrade(c.ctx, nextPatch))
	c.awaitClusterUpgrade(nextPatch, inplacev1.ClusterUpgradeWaiting, c.machine("w1").Name)
	c.withdraw("w1")
	c.expectLeftAlone("cp1")
	c.Expect(c.upgrades()).To(ConsistOf(HaveField("Spec.NodeName", "w1")))

	gate.Release()
	c.must(c.WaitForUpgrade(c.ctx, nextPatch, t.Logf))
	c.expectAt(nextPatch)
	c.Expect(c.Host("w1").KubeadmUpgrades()).To(HaveLen(1))
}
