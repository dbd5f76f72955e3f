//go:build e2efull

package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullTwoMinorsReplaceNoneOfSixMachines(t *testing.T) {
	t.Parallel()
	c := newClusterAt(t, "v1.32.3", 3, 3)
	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	for _, node := range c.nodes("cp") {
		c.expectWay(node, oldVersion, nextMinor)
	}
	for _, node := range c.nodes("w") {
		c.expectWay(node, nextMinor)
	}
}

func TestFullStopsComeFromViaThenTheCatalogAndAreFixed(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newClusterAt(t, "v1.31.4", 1, 1, func(o *lab.Objects) { o.Policy.Spec.Workers.Hops = inplacev1.HopsEveryMinor })
	listed := []inplacev1.Release{{Version: "v1.32.1"}, {Version: "v1.32.2"}, {Version: "v1.33.1"}, {Version: nextMinor}}
	c.listReleases(listed...)
	upgrade := c.submit("far", inplacev1.ClusterUpgradeSpec{Version: nextMinor, Via: []string{"banana"}})
	c.expectStalled("InvalidVersion", "spec.via")
	c.patch(upgrade, `{"spec": {"via": ["v1.32.0"]}}`)
	c.expectStalled("VersionNotInCatalog", "v1.32.0")
	c.expectUntouched()

	reached, release := c.gate("cp1")
	c.patch(upgrade, `{"spec": {"via": ["1.32.1"]}}`)
	reached()
	c.listReleases(append(listed, inplacev1.Release{Version: "v1.33.9"})...)
	g.Expect(rig.Client.Patch(c.ctx, upgrade, mergePatch(`{"spec": {"via": null}}`))).To(MatchError(ContainSubstring("are fixed")))
	release()
	c.expectUpgraded(nextMinor)
	c.expectWay("cp1", "v1.32.1", "v1.33.1", nextMinor)
	c.expectWay("w1", "v1.32.1", "v1.33.1", nextMinor)
}

func TestFullWorkersAtTheSkewLimitGoFirst(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newClusterAt(t, "v1.30.3", 1, 1)
	upgrade := c.submit("control-plane", inplacev1.ClusterUpgradeSpec{Version: nextMinor, Pools: []string{"demo-pc"}})
	c.expectStalled("UnknownPool", "demo-pc")
	c.patch(upgrade, `{"spec": {"pools": ["demo-cp"]}}`)
	c.expectStalled("VersionSkew", "MachineDeployment/demo-md-0", "would stay at v1.30.3")
	c.expectUntouched()

	c.patch(upgrade, `{"spec": {"version": %q}}`, oldVersion)
	c.expectSucceeded(oldVersion)
	c.expectFinding("LeftBehind", "MachineDeployment/demo-md-0", "stays at v1.30.3")
	c.expectUnchanged("w1")
	c.must(c.CheckNoMarks(c.ctx))

	c.request(nextMinor)
	g.Expect(hopsOf(c.expectUpgraded(nextMinor))).To(Equal([]string{"md-0 v1.30.3 v1.33.4", "cp v1.33.4 v1.34.3", "md-0 v1.33.4 v1.34.3"}))
	c.expectWay("w1", oldVersion, nextMinor)
}

func TestFullADeadWorkerIsSkippedAndCaughtUpLater(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newClusterAt(t, "v1.32.3", 1, 2)
	c.must(c.Host("w1").SetNodeReady(false))
	upgrade := c.submit("most", inplacev1.ClusterUpgradeSpec{Version: nextMinor})
	c.expectWaiting("NodeUnhealthy", "Node w1")
	c.patch(upgrade, `{"spec": {"skip": [%q]}}`, c.machine("cp1").Name)
	c.expectStalled("InvalidSkip", "cannot be skipped")

	c.patch(upgrade, `{"spec": {"skip": [%q]}}`, c.machine("w1").Name)
	c.expectSucceeded(nextMinor)
	c.expectFinding("LeftBehind", "Machine/"+c.machine("w1").Name)
	c.expectUnchanged("w1")
	c.expectWay("w2", nextMinor)
	g.Expect(c.machine("w1").Spec.Version).To(Equal("v1.32.3"))
	g.Expect(read(c, c.Created.MachineDeployment).Spec.Template.Spec.Version).To(Equal(nextMinor))
	c.throughout(2*afterwards, c.nothingReplaced)

	c.must(rig.Client.Delete(c.ctx, upgrade))
	c.until("the record is gone", func() bool { return len(c.upgrades()) == 0 })
	c.must(c.Host("w1").SetNodeReady(true))
	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	c.expectWay("w1", nextMinor)
}

func TestFullACancelEndsAtTheNextStop(t *testing.T) {
	t.Parallel()
	c := newClusterAt(t, "v1.32.3", 1, 1, func(o *lab.Objects) { o.Policy.Spec.Workers.Declare = inplacev1.DeclareBefore })
	reached, release := c.gate("cp1")
	c.request(nextMinor)
	reached()
	c.withdraw()
	release()
	c.expect(inplacev1.ClusterUpgradeCancelled, "Cancelled")
	c.must(c.CheckNoMarks(c.ctx))
	c.expectWay("cp1", oldVersion)
	c.expectUnchanged("w1")
	c.throughout(2*afterwards, c.nothingReplaced)

	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	c.expectWay("w1", nextMinor)
}

func TestFullATopologyTakesItsWorkersThroughEveryMinor(t *testing.T) {
	t.Parallel()
	c := newClusterAt(t, "v1.32.3", 1, 1, withClass, imageByVersion)
	for version, pools := range map[string][]string{nextMinor: {read(c, c.object()).Spec.ControlPlaneRef.Name}, "v1.32.4": {c.machine("w1").Labels["cluster.x-k8s.io/deployment-name"]}} {
		partial := c.submit("partial", inplacev1.ClusterUpgradeSpec{Version: version, Pools: pools})
		c.expectStalled("PartialTopology")
		c.must(client.IgnoreNotFound(rig.Client.Delete(c.ctx, partial)))
		c.until("it is gone", func() bool { return len(c.upgrades()) == 0 })
	}
	c.expectUntouched()

	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	c.expectTopologyAt(nextMinor)
	c.expectWay("w1", oldVersion, nextMinor)
}

func TestFullADryRunReportsEveryObstacleAndEnds(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newClusterAt(t, "v1.32.3", 1, 1)
	c.must(c.Host("w1").SetNodeReady(false))
	c.ownMirror().Withhold(nextMinor)
	upgrade := c.submit("rehearsal", inplacev1.ClusterUpgradeSpec{Version: nextMinor, Via: []string{oldVersion}, DryRun: true})
	c.until("the dry run has ended", func() bool { return !read(c, upgrade).Status.FinishedAt.IsZero() })

	upgrade = read(c, upgrade)
	g.Expect(upgrade.Status.Phase).To(Equal(inplacev1.ClusterUpgradePlanned))
	g.Expect(upgrade.Status.Conditions).To(ContainElement(And(HaveField("Type", inplacev1.StalledCondition), HaveField("Status", BeEquivalentTo("True")))))
	g.Expect(upgrade.Status.Hops).To(HaveLen(3))
	c.expectFinding("NodeUnhealthy", "Node w1")
	c.expectFinding("VersionNotFound", "Machine/"+c.machine("cp1").Name, nextMinor)
	c.expectUntouched()
	c.must(c.CheckNoMarks(c.ctx))
}
