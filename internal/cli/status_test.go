package cli_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

func TestStatusAndHistory(t *testing.T) {
	r := newRig(t)
	r.run(0, "history", "status -o json")

	past := func(name string, phase inplacev1.ClusterUpgradePhase, days time.Duration) *inplacev1.ClusterUpgrade {
		u := ended(running(), phase)
		u.ObjectMeta = meta(name)
		u.CreationTimestamp, u.Status.FinishedAt = ago(days*24*time.Hour+150*time.Second), ago(days*24*time.Hour)
		return u
	}
	dry, abandoned, elsewhere := past("prod-plan", inplacev1.ClusterUpgradePlanned, 3), past("prod-lost", inplacev1.ClusterUpgradeCancelled, 5), past("dev-v1.34.3", inplacev1.ClusterUpgradeSucceeded, 4)
	dry.Spec.DryRun, dry.Status.Findings, dry.Status.Message = true, blockedBy("Error").Findings, "The dry run has found an obstacle."
	outcome.Working("Abandoned", "", 0).SetConditions(abandoned)
	elsewhere.Namespace, elsewhere.Spec.ClusterName = "lab", "dev"
	r.put(running(), dry, abandoned, elsewhere)
	r.run(0, "status", "history prod", "history -A", "history -n lab -o yaml", "status dev -n lab -o json")
	r.golden()
}

func TestWatchingAllClustersAddsARowForEachChange(t *testing.T) {
	r := newRig(t)
	r.put(running())
	watch := r.start("status --watch")
	watch.await("Upgrading")
	r.put(running(), ended(running(), inplacev1.ClusterUpgradeSucceeded))
	watch.await("Succeeded")
	watch.interrupt()
	watch.end(130)

	watch = r.start("status prod --watch -o yaml")
	watch.await("Succeeded")
	watch.interrupt()
	watch.end(130)
	r.golden()
}

func TestWatchingAClusterFindsItsUpgrade(t *testing.T) {
	r := newRig(t)
	r.run(2, "status dev --watch")

	// Whoever comes back too late is told how it ended.
	last := ended(running(), inplacev1.ClusterUpgradeCancelled)
	last.ObjectMeta = meta("earlier")
	r.put(last)
	r.run(1, "status prod --watch")

	// That is not the one that is meant while an annotation awaits its answer.
	r.put(annotated(infrastructure(), "v1.34.3"))
	watch := r.start("status prod --watch")
	watch.await("Waiting for an upgrade")
	r.put(ended(running(), inplacev1.ClusterUpgradeSucceeded))
	watch.end(0)
	r.golden()
}

func TestLogs(t *testing.T) {
	r := newRig(t)
	logged := func(phase inplacev1.MachineUpgradePhase, lines ...string) *inplacev1.MachineUpgrade {
		m := machine("cp-a", phase)
		m.Status.Log = lines
		return m
	}
	earlier := logged("Succeeded", "of the hop before")
	earlier.Name, earlier.UID, earlier.Spec.Version = "cp-a-ffffff", "earlier", "v1.33.4"
	r.put(earlier, logged("Upgrading", "one", "two"), machine("worker", "Staged"))
	r.run(0, "logs cp-a", "logs Machine/cp-a -o json", "logs node-cp-a", "logs worker")
	r.run(2, "logs", "logs nobody", "logs cp-a -f -o json")

	logs := r.start("logs cp-a -f")
	r.awaitWatches(1)
	r.put(logged("Upgrading", "one", "two", "three"), logged("Upgrading"), logged("Upgrading", "three", "four"))
	logs.await("four")
	failed := logged("Failed", "three", "four", "five")
	failed.Status.ComponentLog = []string{"unknown flag: --old"}
	r.putUnseen(failed)
	logs.end(0)
	r.run(0, "logs cp-a -f")
	r.golden()
}

func TestEachLineOfASlidingLogIsPrintedOnce(t *testing.T) {
	g := NewWithT(t)
	var log []string
	for i := range 500 {
		// Lines repeat, as when a step polls.
		log = append(log, fmt.Sprintf("step %d", i/3))
	}
	for stride := 1; stride < 25; stride++ {
		var (
			tail    cli.Tail
			printed []string
		)
		for end := stride; end < len(log)+stride; end += stride {
			end := min(end, len(log))
			// The same window may come again, cut shorter or longer at its start.
			for _, size := range []int{30, 10, 40} {
				lines, gap := tail.News(log[max(end-size, 0):end])
				g.Expect(gap).To(BeFalse())
				printed = append(printed, lines...)
			}
		}
		g.Expect(printed).To(Equal(log), "stride %d", stride)
	}

	var tail cli.Tail
	tail.News(log[:30])
	lines, gap := tail.News(log[60:90])
	g.Expect(lines).To(Equal(log[60:90]))
	g.Expect(gap).To(BeTrue())
}
