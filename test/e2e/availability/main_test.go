//go:build e2e && e2efull

// Package availability watches clusters behind a virtual IP as their clients do. It needs root on Linux.
// TestHighlyAvailableUpgrade, one directory up, does the same behind a balancer.
package availability

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{VirtualIP: true}, func(l *lab.Lab) { theLab = l })
}

// within returns a context that ends after timeout, or with the test.
func within(t *testing.T, timeout time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}

// createCluster returns a cluster at the old version behind a virtual IP, which is deleted when the test ends.
func createCluster(t *testing.T, controlPlanes, workers int32) *lab.Cluster {
	t.Helper()
	cluster, err := theLab.CreateCluster(within(t, 15*time.Minute), lab.ClusterSpec{
		Namespace: strings.ToLower(t.Name()), Name: "vip", Version: lab.OldVersion,
		ControlPlanes: controlPlanes, Workers: workers, VirtualIP: true,
	})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		NewWithT(t).Expect(cluster.Delete(ctx)).To(Succeed())
	})
	return cluster
}
