//go:build e2e

// Package e2e upgrades real kubeadm nodes under Cluster API's real controllers. It needs root on Linux.
package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	// afterthought is how long Cluster API is given to change its mind and replace something after all.
	afterthought = time.Minute

	keepsakePath = "/var/lib/keepsake"
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{}, func(l *lab.Lab) { theLab = l })
}

// within returns a context that ends after timeout, or with the test.
func within(t *testing.T, timeout time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}

// createCluster returns a cluster at the old version, which is deleted when the test ends.
func createCluster(t *testing.T, controlPlanes, workers int32) *lab.Cluster {
	t.Helper()
	return createClusterFrom(t, lab.ClusterSpec{ControlPlanes: controlPlanes, Workers: workers})
}

// createClusterFrom is createCluster for a spec that lacks only its names and its version.
func createClusterFrom(t *testing.T, spec lab.ClusterSpec) *lab.Cluster {
	t.Helper()
	spec.Namespace, spec.Name, spec.Version = strings.ToLower(t.Name()), "e2e", lab.OldVersion
	cluster, err := theLab.CreateCluster(within(t, 15*time.Minute), spec)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		NewWithT(t).Expect(cluster.Delete(ctx)).To(Succeed())
	})
	return cluster
}

// expectUpgradedInPlace holds a cluster whose upgrade has just succeeded to every promise about the outcome.
func expectUpgradedInPlace(t *testing.T, cluster *lab.Cluster, before lab.Snapshot) {
	t.Helper()
	g := NewWithT(t)
	ctx := within(t, 5*time.Minute)

	// Done means observed, so this is not something to wait for.
	for _, node := range before.OfKind("Node") {
		g.Expect(cluster.CheckRunning(ctx, node.Name, lab.NewVersion)).To(Succeed())
	}
	g.Expect(theLab.Consistently(ctx, afterthought, func(ctx context.Context) error {
		return cluster.CheckNothingReplaced(ctx, before)
	})).To(Succeed())
	g.Expect(cluster.CheckUpgraded(ctx, before, lab.NewVersion)).To(Succeed())
	for _, node := range before.OfKind("Node") {
		g.Expect(cluster.CheckInstalled(ctx, node.Name, lab.NewVersion)).To(Succeed())
		g.Expect(cluster.CheckProcess(ctx, node.Name, "kube-proxy", lab.NewVersion)).To(Succeed())
	}
	t.Logf("The manager's peak memory is %d MiB", theLab.ManagerPeakMemory()>>20)
}
