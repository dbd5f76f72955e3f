//go:build bench

// Package scale measures what the manager costs in one large cluster and in many small ones. The manager and the
// management cluster's API server are real, and package standin plays the rest. It needs no root.
package scale

import (
	"flag"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// The targets.
const (
	// growth is how many times the cost may be at ten times the size.
	growth           = 12
	writesPerMachine = 25
	memoryMiB        = 400
	slowdown         = 1.2
)

var (
	machines     = flag.Int("machines", 1000, "Machines of the large cluster; the small one has a tenth")
	clusters     = flag.Int("clusters", 200, "clusters of the large fleet; the small one has a tenth, and a quarter are unreachable in the last trial")
	siteMachines = flag.Int("site-machines", 2, "Machines of each cluster in a fleet")
	pace         = flag.String("max-unavailable", "10%", "the workers' pace")
	upgradeTime  = flag.Duration("upgrade-time", 4*time.Second, "how long a node takes for its upgrade")
	idleTime     = flag.Duration("idle", 100*time.Second, "how long to watch after the larger trials, or 0; client-go closes a connection after 90 idle seconds")
	patience     = flag.Duration("patience", time.Hour, "how long one trial may take")

	theLab *lab.Lab
)

func TestMain(m *testing.M) {
	log.SetFlags(log.Ltime)
	flag.Parse()
	if *machines < 20 || *clusters < 10 || *siteMachines < 2 {
		log.Fatal("-machines must be at least 20, -clusters at least 10, and -site-machines at least 2")
	}
	lab.Main(m, lab.Options{Simulated: true, OnlyKinds: true}, func(l *lab.Lab) { theLab = l })
}

func BenchmarkLargeCluster(b *testing.B) {
	compareSizes(b, shape{clusters: 1, machines: *machines / 10}, shape{clusters: 1, machines: *machines})
}

func BenchmarkFleet(b *testing.B) {
	compareSizes(b, shape{clusters: *clusters / 10, machines: *siteMachines}, shape{clusters: *clusters, machines: *siteMachines})
}

func BenchmarkUnreachable(b *testing.B) {
	dark := *clusters / 4
	alone := measure(b, shape{clusters: *clusters - dark, machines: *siteMachines})
	beside := measure(b, shape{clusters: *clusters - dark, unreachable: dark, machines: *siteMachines})
	atMost(b, "time beside unreachable clusters, times that alone", beside.took.Seconds()/alone.took.Seconds(), slowdown)
}

func measure(b *testing.B, s shape) result {
	if b.N != 1 {
		b.Fatal("one pass makes all upgrades; use -benchtime 1x")
	}
	b.ReportMetric(0, "ns/op") // It would include creating the clusters.
	t := newTrial(b, s)
	defer t.end()
	return t.upgrade()
}

func compareSizes(b *testing.B, smallShape, largeShape shape) {
	small := measure(b, smallShape)
	t := newTrial(b, largeShape)
	defer t.end()
	large := t.upgrade()

	all := func(r result) float64 { return float64(r.requests.reads() + r.requests.writes()) }
	atMost(b, "growth of processor time", large.processor.Seconds()/small.processor.Seconds(), growth)
	atMost(b, "growth of memory", float64(large.peakMemory)/float64(small.peakMemory), growth)
	atMost(b, "growth of requests", all(large)/all(small), growth)
	atMost(b, "writes for each Machine", float64(large.requests.writes())/float64(t.clusters*t.machines), writesPerMachine)
	atMost(b, "peak memory in MiB", float64(large.peakMemory>>20), memoryMiB)
	if *idleTime > 0 {
		made, connections := t.idle()
		atMost(b, fmt.Sprintf("writes in %s without work, beside %d reads", *idleTime, made.reads()), float64(made.writes()), 0)
		atMost(b, "connections to workload clusters and nodes afterwards", float64(connections), 0)
	}
}

// atMost prints for itself, since go test cuts a benchmark's log short.
func atMost(b *testing.B, what string, measured, target float64) {
	verdict := "met"
	if measured > target {
		verdict = "MISSED"
		b.Fail()
	}
	fmt.Printf("%-60s %8.2f   at most %-4v %s\n", what, measured, target, verdict)
}
