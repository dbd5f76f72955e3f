//go:build e2efull

package integration

import (
	"os"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullSettingsMadeByHandBlockUntilOverriddenAndTheVirtualIPGoesLast(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 0)
	nodes := c.nodes("cp")
	c.Host(nodes[0]).HoldVirtualIP(true)
	config, err := c.ReadFile(c.ctx, nodes[1], "/var/lib/kubelet/config.yaml")
	c.must(err)
	c.must(c.WriteFile(c.ctx, nodes[1], "/var/lib/kubelet/config.yaml", config+"maxPods: 250\n"))
	// Without the key of its certificate authority, a node falls back to Stock.
	c.must(os.Remove(c.Host(nodes[2]).Path("/etc/kubernetes/pki/ca.key")))
	reached, release := c.gate(nodes[2])

	c.request(nextPatch)
	c.expectStalled("LocalChanges", "Machine/"+c.machine(nodes[1]).Name, "maxPods", "spec.ignoreChecks")
	c.expectUntouched()

	c.patch(c.current(nextPatch), `{"spec": {"ignoreChecks": ["LocalChanges"]}}`)
	reached()
	c.expectUnchanged(nodes[0])
	release()
	found := slices.DeleteFunc(c.expectUpgraded(nextPatch).Status.Findings, func(f inplacev1.Finding) bool { return f.Check == "OldImage" })
	if len(found) != 2 || found[0].Check != "LocalChanges" || found[1].Check != "StockMethod" {
		t.Errorf("the record has the findings %+v", found)
	}
	if order := c.expectTurns(); order[2] != nodes[0] {
		t.Errorf("the order was %q", order)
	}
	c.expectMethod(inplacev1.MethodOneRestart, nodes[0], nodes[1])
	c.expectMethod(inplacev1.MethodStock, nodes[2])
}

func TestFullAbandoningAHopLeavesTheRestToClusterAPI(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 0, func(o *lab.Objects) { o.MachineDeployment = nil })
	nodes := c.nodes("cp")
	upgraded := c.machine(nodes[0])
	reached, _ := c.gate(nodes[1])
	c.request(nextMinor)
	reached()
	c.Host(nodes[1]).StopListening()
	c.expectStalled("HostUnreachable", "spec.abandon")

	upgrade := c.current(nextMinor)
	if err := rig.Client.Patch(c.ctx, upgrade, mergePatch(`{"spec": {"abandon": "yes"}}`)); !apierrors.IsInvalid(err) {
		t.Fatalf("an abandon needed no confirmation: %v", err)
	}
	// Were Cluster API to replace both before the upgrade has ended, that would have succeeded after all.
	const hook = `{"metadata": {"annotations": {"` + clusterv1.PreDrainDeleteHookAnnotationPrefix + `/test": %s}}}`
	left := []*clusterv1.Machine{c.machine(nodes[1]), c.machine(nodes[2])}
	for _, machine := range left {
		c.patch(machine, hook, `""`)
	}
	c.patch(upgrade, `{"spec": {"abandon": %q}}`, c.Name)
	c.expect(inplacev1.ClusterUpgradeCancelled, "Abandoned", "Cluster API now replaces")
	c.expectUnchanged(nodes[2])
	for _, machine := range left {
		c.patch(machine, hook, "null")
	}

	c.expectReplaced(2)
	c.must(c.WaitSettled(c.ctx))
	c.must(c.CheckVersion(c.ctx, nextMinor))
	c.must(c.CheckNoMarks(c.ctx))
	if read(c, upgraded).UID != upgraded.UID || len(c.upgrades()) != 1 {
		t.Error("the upgraded Machine was replaced, or the request started again")
	}
}

func TestFullAMachineThatIsDeletedInMidUpgradeIsLetGo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	machine, err := c.AddMachine(c.ctx, "demo-doomed", "v1.33.2")
	c.must(err)
	reached, _ := c.gate("w1")
	c.request(oldVersion)
	reached()

	c.must(rig.Client.Delete(c.ctx, machine))
	c.expectSucceeded(oldVersion)
	c.until("the Machine is gone", func() bool {
		return apierrors.IsNotFound(rig.Client.Get(c.ctx, client.ObjectKeyFromObject(machine), machine))
	})
	c.must(c.CheckNoMarks(c.ctx))
}
