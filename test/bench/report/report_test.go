package report

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func span(node, phase, step string, start, end Seconds) Span {
	return Span{Node: node, Phase: phase, Step: step, Interval: Interval{Start: start, Duration: end - start}}
}

func run(shape Shape, contender Contender, total Seconds, outages ...Interval) Run {
	return Run{Entry: Entry{shape, contender}, Total: total, API: Availability{Outages: outages}}
}

func values(runs ...Run) map[string]float64 {
	byName := map[string]float64{}
	for _, figure := range (&Results{Runs: runs}).Figures() {
		byName[figure.Name] = figure.Value
	}
	return byName
}

// lines makes a table independent of its columns' widths.
func lines(table string) []string {
	return each(strings.Split(table, "\n"), func(line string) string { return strings.Join(strings.Fields(line), " ") })
}

func TestSchedule(t *testing.T) {
	for name, test := range map[string]struct {
		shapes, contenders string
		runs               int
		want, complaint    string
	}{
		"Stock comes last": {want: "[OneRestart 3+2 OneRestart 3+2 OneRestart 3+2 Manual 3+2 " +
			"OneRestart 1+1 Manual 1+1 OneRestartByPod 1+1 Stock 1+1 Stock 3+2]"},
		"a single run":             {shapes: "3+2", contenders: "OneRestart", runs: 1, want: "[OneRestart 3+2]"},
		"lists choose no order":    {shapes: "1+1", contenders: "Stock,Manual", runs: 2, want: "[Manual 1+1 Manual 1+1 Stock 1+1 Stock 1+1]"},
		"an unknown shape":         {shapes: "5+5", complaint: "choose from 3+2, 1+1"},
		"an unknown contender":     {contenders: "Manual,stock", complaint: `no contender "stock"`},
		"a choice that has no run": {shapes: "3+2", contenders: "OneRestartByPod", complaint: "does not run on 3+2"},
		"a negative number":        {runs: -1, complaint: "at least 1"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			schedule, err := Schedule(test.shapes, test.contenders, test.runs)
			if test.complaint != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.complaint)))
			} else {
				g.Expect(fmt.Sprint(schedule), err).To(Equal(test.want))
			}
		})
	}
}

func TestRatiosUseTheMedianAndTheWorstRun(t *testing.T) {
	NewWithT(t).Expect(values(
		run(Large, Manual, 600), run(Large, OneRestart, 200), run(Large, OneRestart, 60), run(Large, OneRestart, 100),
		run(Small, Manual, 200, Interval{10, 30}, Interval{90, 10}),
		run(Small, OneRestart, 40, Interval{10, 8}), run(Small, OneRestart, 60, Interval{10, 12}),
	)).To(Equal(map[string]float64{
		"speed-up": 6, "speed-up-worst": 3, "speed-up-1+1": 4, "ssh-s": 50,
		"outage/manual": 0.25, "outage/manual-worst": 0.3, "failed-requests": 0,
	}))
}

func TestFailedRunCountsForNothingAndIsShown(t *testing.T) {
	g := NewWithT(t)
	failed := run(Large, OneRestart, 1)
	failed.Failure = "it fell back to Stock"
	g.Expect(values(run(Large, Manual, 600), failed)).To(BeEmpty())
	g.Expect((&Results{Runs: []Run{failed}}).Summary()).To(ContainSubstring("OneRestart 3+2 failed, and counts for nothing: it fell back to Stock"))
}

func TestSummaryJudgesEachTarget(t *testing.T) {
	ours := run(Large, OneRestart, 200, Interval{5, 1}, Interval{9, 2.5})
	ours.API.Requests, ours.API.Failed, ours.Workload = 2000, 3, Availability{Requests: 1900, Failed: 7}
	ours.Floor, ours.Load = Floor{ControlPlaneStop: 1, ControlPlaneStart: 5, Worker: 0.5}, Load{Before: 1, After: 3, Busy: 0.8}
	NewWithT(t).Expect(lines((&Results{Runs: []Run{ours, run(Large, Manual, 600)}}).Summary())).To(ContainElements(
		"3+2 OneRestart 200.0 2.5 3.5 3 of 2000 7 of 1900 - 19.0 1.0 to 3.0 80%",
		HavePrefix("speed-up 3.00 at least 4 MISSED"),
		HavePrefix("speed-up-worst 3.00 at least 3 met"),
		HavePrefix("failed-requests 3.00 at most 0 MISSED"),
	))
}

func TestGapsFollowTheOrderOfTheUpgrade(t *testing.T) {
	r := Run{Entry: Entry{Shape: Large}, Spans: []Span{
		span("cp1", "Checking", "", 20.5, 21), span("cp1", "Verifying", "", 29, 30), span("cp1", "CleaningUp", "", 30, 39),
		span("cp2", "Checking", "", 10, 11), span("cp2", "Checking", "Observe", 10.5, 11), span("cp2", "Verifying", "", 19, 20),
		span("w1", "Checking", "", 34, 35), span("w1", "Checking", "", 36, 37), span("w1", "Verifying", "", 40, 41),
	}}
	NewWithT(t).Expect(r.gaps()).To(Equal([]Seconds{0.5, 4}))
}

func TestBackupIsSetAgainstTheRestOfTheControlPlanesJob(t *testing.T) {
	r := run(Small, Stock, 300)
	r.Spans = []Span{
		span("cp1", "Staging", "Download", 0, 10), span("cp1", "Upgrading", "", 10, 120),
		span("cp1", "Upgrading", "SnapshotEtcd", 10, 11), span("cp1", "Upgrading", "Backup", 11, 12), span("cp1", "Upgrading", "RunKubeadm", 12, 112),
		span("w1", "Upgrading", "Backup", 130, 140),
	}
	NewWithT(t).Expect(values(r)).To(Equal(map[string]float64{"backup-%": 2}))
}

func TestProfileKeepsEachStepBelowItsPhase(t *testing.T) {
	r := run(Small, OneRestart, 30)
	r.Spans = []Span{
		span("w1", "Upgrading", "", 20, 25), span("w1", "Upgrading", "RestartKubelet", 21, 22), span("w1", "Verifying", "", 25, 26),
		span("cp1", "Upgrading", "", 0, 10), span("cp1", "Upgrading", "StartEtcd", 1, 3), span("cp1", "Verifying", "", 10, 12),
		span("", "HandingBack", "", 12, 16),
	}
	NewWithT(t).Expect(lines(r.Profile())).To(HaveExactElements(
		"OneRestart 1+1 took 30.0 s.", "",
		"STEP cp1 w1", "Upgrading 10.0 5.0", "RestartKubelet - 1.0", "StartEtcd 2.0 -", "Verifying 2.0 1.0", "",
		"The whole cluster: HandingBack 4.0", "",
	))
}

func TestTimelineFromASavedFile(t *testing.T) {
	g := NewWithT(t)
	manual, ours := run(Small, Manual, 100), run(Small, OneRestart, 10, Interval{5, 1})
	manual.Spans = []Span{span("cp1", "", RunKubeadm, 0, 50)}
	ours.Spans = []Span{span("cp1", "Staged", "", 0, 5), span("cp1", "Upgrading", "RunKubeadm", 5, 10)}
	path := filepath.Join(t.TempDir(), "results.json")
	g.Expect((&Results{Runs: []Run{manual, ours}}).Write(path)).To(Succeed())
	results, err := Read(path)
	g.Expect(err).NotTo(HaveOccurred())

	var svg struct {
		Rects []struct {
			X     float64 `xml:"x,attr"`
			Width string  `xml:"width,attr"`
			Fill  string  `xml:"fill,attr"`
		} `xml:"rect"`
	}
	g.Expect(xml.Unmarshal([]byte(results.Timeline()), &svg)).To(Succeed())
	var bars []string
	for _, rect := range svg.Rects {
		if rect.Fill != "" && rect.Width != fmt.Sprint(barHeight) {
			bars = append(bars, fmt.Sprintf("%s at %.0f%%, %s wide", rect.Fill, 100*(rect.X-plotLeft)/plotWidth, rect.Width))
		}
	}
	want := func(g group, percent int, share float64) string {
		return fmt.Sprintf("%s at %d%%, %.1f wide", g.colour, percent, share*plotWidth)
	}
	g.Expect(bars).To(HaveExactElements(
		want(kubeadm, 0, 0.5), want(kubeadm, 5, 0.05), want(apiDown, 5, 0.01), // On one axis.
		want(kubeadm, 50, 0.5), want(apiDown, 50, 0.1), // Enlarged.
	))
}
