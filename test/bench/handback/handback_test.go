//go:build bench

// Package handback times the hand-back of a large MachineDeployment against a bare pause and unpause of its Cluster.
// Nodes are simulated, so it needs no root. Like package bench, it reports its figure beside the target and does not
// fail on it.
package handback

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	targetRatio = 3
	// maxMachines fit into the subnet of a simulated cluster.
	maxMachines = 250
	// patience bounds the creation of the cluster, and each round.
	patience = 20 * time.Minute
)

var (
	machines  = flag.Int("machines", 100, "Machines in the MachineDeployment")
	rounds    = flag.Int("rounds", 3, "rounds of one bare pause and one hand-back")
	byManager = flag.Int("by-manager", 0, "workers that the manager upgrades itself, by default all; the lab swaps the others' kubelets, which is quicker")

	theLab *lab.Lab
)

func TestMain(m *testing.M) {
	log.SetFlags(log.Ltime)
	flag.Parse()
	*byManager = cmp.Or(*byManager, *machines)
	if *rounds < 1 || *byManager < 1 || *byManager > *machines || *machines > maxMachines {
		log.Fatalf("-rounds is %d, -by-manager %d and -machines %d; each must be at least 1, -by-manager at most -machines, and -machines at most %d",
			*rounds, *byManager, *machines, maxMachines)
	}
	lab.Main(m, lab.Options{Simulated: true}, func(l *lab.Lab) { theLab = l })
}

// BenchmarkHandBack takes one cluster to the next patch in each round. It prints for itself, since go test cuts a
// benchmark's log short.
func BenchmarkHandBack(b *testing.B) {
	g := NewWithT(b)
	g.Expect(b.N).To(Equal(1), "one pass makes every round; use -benchtime 1x, and -rounds for more of them")
	patient := func() context.Context {
		ctx, cancel := context.WithTimeout(b.Context(), patience)
		b.Cleanup(cancel)
		return ctx
	}

	log.Printf("Creating a cluster with %d workers", *machines)
	cluster, err := theLab.CreateCluster(patient(), lab.ClusterSpec{
		Namespace: "handback", Name: "c", Version: patch(0), ControlPlanes: 1, Workers: int32(*machines),
	})
	g.Expect(err).NotTo(HaveOccurred())
	seen, err := watch(b.Context(), cluster)
	g.Expect(err).NotTo(HaveOccurred())

	var ratios []float64
	for round := 1; round <= *rounds; round++ {
		ctx := patient()
		bare, err := barePause(ctx, cluster, seen)
		g.Expect(err).NotTo(HaveOccurred())
		log.Printf("Round %d, bare: %s", round, bare)
		ours, err := handBack(ctx, cluster, seen, patch(round))
		g.Expect(err).NotTo(HaveOccurred())
		log.Printf("Round %d, hand-back: %s", round, ours)
		ratios = append(ratios, ours.total().Seconds()/bare.total().Seconds())
	}

	sorted := slices.Sorted(slices.Values(ratios))
	median, worst := (sorted[(len(sorted)-1)/2]+sorted[len(sorted)/2])/2, sorted[len(sorted)-1]
	fmt.Printf("\nHanding back %d Machines takes %.1f times as long as a bare pause and unpause in the median round, of %.1f. The target is at most %d.\n\n",
		*machines, median, ratios, targetRatio)
	b.ReportMetric(0, "ns/op") // It would include creating the cluster.
	b.ReportMetric(median, "median-ratio")
	b.ReportMetric(worst, "worst-ratio")
}

func patch(n int) string { return fmt.Sprint("v1.34.", n) }
