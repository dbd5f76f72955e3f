//go:build e2e && e2efull

// Package updates has a rule update real nodes.
package updates

import (
	"context"
	"flag"
	"log"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// targets are where the documented rules take the lab's earlier patches.
var targets = map[string]string{"v1.33.2": "v1.33.4", "v1.34.0": "v1.34.3"}

var (
	from   = flag.String("updates.from", "v1.34.0", "The version to start at: v1.34.0 or v1.33.2.")
	theLab *lab.Lab
)

func TestMain(m *testing.M) {
	if flag.Parse(); targets[*from] == "" {
		log.Fatalf("-updates.from is %q, and not v1.34.0 or v1.33.2", *from)
	}
	lab.Main(m, lab.Options{Versions: []string{*from, targets[*from]}}, func(l *lab.Lab) { theLab = l })
}

func TestRuleUpdatesControlPlaneAndThenWorkers(t *testing.T) {
	g, to := NewWithT(t), targets[*from]
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()

	catalog, policy := &inplacev1.ReleaseCatalog{}, &inplacev1.UpgradePolicy{}
	g.Expect(theLab.RecipeYAML("A catalog with rules", catalog)).To(Succeed())
	g.Expect(theLab.RecipeYAML("A policy that opts in", policy)).To(Succeed())
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: "updates", Name: "prod", Version: *from, ControlPlanes: 1, Workers: 1,
		Edit: func(o *lab.Objects) {
			maps.Copy(o.Cluster.Labels, policy.Spec.ClusterSelector.MatchLabels)
			policy.Spec.Access, policy.Spec.Source, o.Policy = o.Policy.Spec.Access, o.Policy.Spec.Source, policy
		},
	})
	g.Expect(err).NotTo(HaveOccurred())
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(theLab.Client.Create(ctx, catalog)).To(Succeed())
	g.Expect(cluster.WaitForUpgrade(ctx, to, t.Logf)).To(Succeed())

	for _, node := range []string{"cp1", "w1"} {
		g.Expect(cluster.CheckRunning(ctx, node, to)).To(Succeed())
		g.Expect(cluster.CheckInstalled(ctx, node, to)).To(Succeed())
	}
	turns, err := cluster.Turns(ctx, "cp1", "w1")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(turns).To(HaveExactElements(HaveField("Node", "cp1"), HaveField("Node", "w1")))
	g.Expect(theLab.Consistently(ctx, 20*time.Second, func(ctx context.Context) error { return cluster.CheckNothingReplaced(ctx, before) })).To(Succeed())
	g.Expect(cluster.CheckUpgraded(ctx, before, to)).To(Succeed())

	var upgrades inplacev1.ClusterUpgradeList
	g.Expect(cluster.List(ctx, &upgrades)).To(Succeed())
	g.Expect(upgrades.Items).To(HaveExactElements(And(
		HaveField("Name", "prod-"+to),
		HaveField("Finalizers", BeEmpty()),
		HaveField("Spec.Rule.Catalog", "capi-inplace-system/approved"),
		HaveField("Spec.Rule.UpdateRule", BeElementOf(catalog.Spec.Updates)),
	)))
}
