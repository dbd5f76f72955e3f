//go:build bench

// Package bench times upgrades of real nodes, by hand and by the manager. It needs root on Linux. It reports
// figures beside their targets and fails on none, since they depend on the machine and on what else it does.
package bench

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var (
	resultsDir = flag.String("results", "", "the absolute `directory` for the results and the lab's logs")
	shapes     = flag.String("shapes", "", "only these of 3+2 and 1+1, separated by commas")
	contenders = flag.String("contenders", "", "only these of Manual, Stock, OneRestart and OneRestartByPod, separated by commas")
	runs       = flag.Int("runs", 0, "runs of each contender on each shape (default 3 of OneRestart on 3+2, and 1 of the others)")

	schedule []report.Entry
	theLab   *lab.Lab
)

func TestMain(m *testing.M) {
	log.SetFlags(log.Ltime)
	if err := readFlags(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	lab.Main(m, lab.Options{Dir: lab.Dir(filepath.Join(*resultsDir, "lab"))}, func(l *lab.Lab) { theLab = l })
}

func readFlags() (err error) {
	flag.Parse()
	if !filepath.IsAbs(*resultsDir) {
		return errors.Errorf("-results is %q; set it to an absolute directory, or use `make bench`", *resultsDir)
	}
	schedule, err = report.Schedule(*shapes, *contenders, *runs)
	return err
}

// BenchmarkUpgrades makes the scheduled runs, one at a time. A run that fails does not stop the others.
// It prints for itself, since go test cuts a benchmark's log short.
func BenchmarkUpgrades(b *testing.B) {
	if b.N > 1 {
		b.Fatal("one pass makes every run; use -benchtime 1x, and -runs for more of them")
	}
	agent, err := os.Stat(theLab.Dir.Binary("inplace-agent"))
	if err != nil {
		b.Fatal(err)
	}
	peaks := watchAgents(b.Context())
	results := &report.Results{StartedAt: time.Now(), Hardware: hardware(), From: lab.OldVersion, To: lab.NewVersion}

	for i, entry := range schedule {
		log.Printf("Run %d of %d: %s", i+1, len(schedule), entry)
		t := &trial{Run: report.Run{Entry: entry}, namespace: fmt.Sprint("run-", i+1), scratch: b.TempDir()}
		if err := t.run(b.Context()); err != nil {
			t.Failure = err.Error()
			log.Printf("%s failed: %v", entry, err)
			b.Fail()
		} else {
			fmt.Printf("\n%s\n", t.Profile())
		}

		results.Runs = append(results.Runs, t.Run)
		results.Footprint = report.Footprint{
			ManagerPeak: theLab.ManagerPeakMemory(), AgentSize: agent.Size(),
			StagingPeak: peaks.staging.Load(), UpgradingPeak: peaks.upgrading.Load(),
		}
		if err := save(results); err != nil {
			b.Error(err)
		}
	}

	fmt.Printf("\n%s\nThe results, their timeline and the lab's logs are in %s\n\n", results.Summary(), *resultsDir)
	b.ReportMetric(0, "ns/op") // It would include creating the clusters.
	for _, figure := range results.Figures() {
		b.ReportMetric(figure.Value, figure.Name)
	}
}

// save draws from the file that it has written, which shows that the file is enough.
func save(results *report.Results) error {
	path := filepath.Join(*resultsDir, "results.json")
	if err := results.Write(path); err != nil {
		return err
	}
	saved, err := report.Read(path)
	if err != nil {
		return err
	}
	return errors.WithStack(os.WriteFile(filepath.Join(*resultsDir, "timeline.svg"), []byte(saved.Timeline()), 0o644))
}
