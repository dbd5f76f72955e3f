package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// submit creates a ClusterUpgrade, as a person or Git would.
func (c *cluster) submit(name string, spec inplacev1.ClusterUpgradeSpec) *inplacev1.ClusterUpgrade {
	c.t.Helper()
	spec.ClusterName = c.Name
	upgrade := &inplacev1.ClusterUpgrade{ObjectMeta: c.meta(name), Spec: spec}
	c.must(rig.Client.Create(c.ctx, upgrade))
	return upgrade
}

// expectWay checks the versions to which a node was upgraded, one after another.
func (c *cluster) expectWay(node string, want ...string) {
	c.t.Helper()
	upgrades, err := c.MachineUpgrades(c.ctx)
	c.must(err)
	var way []string
	for _, m := range upgrades {
		if m.Spec.NodeName == node && m.Status.NodeChanged {
			way = append(way, m.Spec.Version)
		}
	}
	slices.Sort(way)
	if runs := c.Host(node).KubeadmUpgrades(); !slices.Equal(way, want) || len(runs) != len(want) {
		c.t.Errorf("%s went via %q, want %q; it ran kubeadm %q", node, way, want, runs)
	}
}

func hopsOf(upgrade *inplacev1.ClusterUpgrade) (hops []string) {
	for _, hop := range upgrade.Status.Hops {
		_, pool, _ := strings.Cut(hop.Pool, "/demo-")
		hops = append(hops, fmt.Sprintf("%s %s %s", pool, hop.From, hop.To))
	}
	return hops
}

// KCP takes one minor a write, and kubeadm 1.36 rejects the feature gate that KCP wants up to 1.35.
func TestThreeMinorsAreForetoldAndThenReplaceNothing(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	const target = "v1.37.0"
	way := []string{"cp v1.34.3 v1.35.0", "cp v1.35.0 v1.36.0", "cp v1.36.0 v1.37.0", "md-0 v1.34.3 v1.37.0"}
	c := newClusterAt(t, nextMinor, 1, 1)

	before, err := c.Fingerprint(c.ctx)
	c.must(err)
	c.submit("rehearsal", inplacev1.ClusterUpgradeSpec{Version: "1.37", DryRun: true})
	foretold := c.expect(inplacev1.ClusterUpgradePlanned, "Planned", target)
	g.Expect(hopsOf(foretold)).To(Equal(way))
	g.Expect(foretold.Status.Estimate.Duration).To(BeNumerically(">", 0))
	workers := foretold.Status.Hops[3]
	g.Expect(workers.Machines).To(ConsistOf(c.machine("w1").Name))
	g.Expect(workers.Drains).To(BeEquivalentTo(1))
	g.Expect(workers.Components).To(ContainElement(inplacev1.Component{Name: "kubelet", From: nextMinor, To: target}))
	c.until("its MachineUpgrades are gone", func() bool { return c.machineUpgrade("cp1").Name+c.machineUpgrade("w1").Name == "" })
	g.Expect(c.Fingerprint(c.ctx)).To(Equal(before))
	c.expectUntouched()
	for _, node := range c.nodes("") {
		g.Expect(slices.Concat(c.Host(node).Staged(), c.Host(node).Pulled())).To(BeEmpty(), node)
	}
	g.Expect(rig.Client.Patch(c.ctx, foretold, mergePatch(`{"spec": {"dryRun": null}}`), client.DryRunAll)).To(MatchError(ContainSubstring("dryRun cannot be changed")))

	reached, release := c.gate("cp1")
	c.request(target)
	reached()
	g.Expect(c.Host("w1").Staged()).To(ContainElement(target), "every node is checked before the first is changed")
	g.Expect(c.Host("cp1").Staged()).To(ContainElement(target), "for every hop")
	release()
	done := c.expectUpgraded(target)
	g.Expect(hopsOf(done)).To(Equal(way))
	g.Expect(done.Status.Hops).To(HaveEach(HaveField("HandedBack", true)))
	g.Expect(done.Status.Progress).To(Equal("4/4"))
	c.expectWay("cp1", "v1.35.0", "v1.36.0", target)
	c.expectWay("w1", target)
}
