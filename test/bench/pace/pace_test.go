//go:build bench

// Package pace times many workers at a wide pace against as many single machines as they make rounds. Nodes are
// simulated, so it needs no root. It fails on a miss.
package pace

import (
	"context"
	"flag"
	"fmt"
	"log"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	targetRatio = 1.3
	// maxMachines fit into the subnet of a simulated cluster.
	maxMachines = 250
	// patience bounds each cluster's life.
	patience = 30 * time.Minute
)

var (
	width  = flag.Int("max-unavailable", 10, "the wide pace")
	rounds = flag.Int("rounds", 5, "single machines; the wide pool has this many times -max-unavailable")

	theLab *lab.Lab
)

func TestMain(m *testing.M) {
	log.SetFlags(log.Ltime)
	flag.Parse()
	if *width < 1 || *rounds < 1 || *rounds > maxMachines / *width {
		log.Fatalf("-max-unavailable is %d and -rounds %d; each must be at least 1, and their product at most %d", *width, *rounds, maxMachines)
	}
	lab.Main(m, lab.Options{Simulated: true}, func(l *lab.Lab) { theLab = l })
}

// BenchmarkPace prints for itself, since go test cuts a benchmark's log short.
func BenchmarkPace(b *testing.B) {
	g := NewWithT(b)
	g.Expect(b.N).To(Equal(1), "one pass makes both upgrades; use -benchtime 1x")

	single := upgradeWorkers(b, "single", *rounds, nil)
	wide := upgradeWorkers(b, "wide", *rounds**width, new(intstr.FromInt(*width)))

	ratio := wide.Seconds() / single.Seconds()
	fmt.Printf("\n%d workers at maxUnavailable %d take %.1f s, %.2f times as long as %d single machines with %.1f s. The target is at most %.1f.\n\n",
		*rounds**width, *width, wide.Seconds(), ratio, *rounds, single.Seconds(), targetRatio)
	b.ReportMetric(0, "ns/op") // It would include creating the clusters.
	b.ReportMetric(ratio, "ratio")
	g.Expect(ratio).To(BeNumerically("<=", targetRatio))
}

// upgradeWorkers takes a fresh cluster to the next minor, and returns how long its workers' part took.
func upgradeWorkers(b *testing.B, name string, workers int, maxUnavailable *intstr.IntOrString) time.Duration {
	g := NewWithT(b)
	ctx, cancel := context.WithTimeout(b.Context(), patience)
	defer cancel()

	log.Printf("Creating a cluster with %d workers", workers)
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: name, Name: "c", Version: lab.OldVersion, ControlPlanes: 1, Workers: int32(workers),
		Edit: func(o *lab.Objects) { o.Policy.Spec.Workers.MaxUnavailable = maxUnavailable },
	})
	g.Expect(err).NotTo(HaveOccurred())
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(slowDown(ctx, cluster, workers)).To(Succeed())
	awaitTurns, err := followTurns(ctx, cluster, workers)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	seen, err := awaitTurns()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, func(string, ...any) {})).To(Succeed())
	g.Expect(theLab.Eventually(ctx, func(ctx context.Context) error { return cluster.CheckUpgraded(ctx, before, lab.NewVersion) })).To(Succeed())
	g.Expect(checkDrained(ctx, cluster)).To(Succeed())

	pace := intstr.ValueOrDefault(maxUnavailable, intstr.FromInt(1)).IntValue()
	log.Printf("%d workers, %d at a time: %s", workers, pace, seen.summary(pace))
	g.Expect(seen.mostInFlight).To(Equal(pace), "the most workers in flight at once")
	g.Expect(cluster.Delete(ctx)).To(Succeed())
	return seen.span()
}
