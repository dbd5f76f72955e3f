package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

const blank = "-"

// Summary returns a table of the runs, and one of the figures beside their targets.
func (r *Results) Summary() string {
	heading := fmt.Sprintf("%s to %s on %s, %s. Times are in seconds.\n", r.From, r.To, r.Hardware, r.StartedAt.Format(time.DateOnly))
	runs := [][]string{
		{"", "", "", "API OUTAGE", "", "FAILED REQUESTS", "", "MEDIAN", "", "LOAD", "CPU"},
		{"SHAPE", "CONTENDER", "TOTAL", "LONGEST", "TOTAL", "API", "WORKLOAD", "GAP", "FLOOR", "AVERAGE", "BUSY"},
	}
	var failures string
	for _, run := range r.Runs {
		if run.Failure != "" {
			failures += fmt.Sprintf("\n%s failed, and counts for nothing: %s\n", run.Entry, run.Failure)
		}
	}
	for _, shape := range shapes {
		for _, contender := range contenders {
			runs = append(runs, each(r.succeeded(shape, contender), Run.row)...)
		}
	}
	figures := append([][]string{{"FIGURE", "VALUE", "TARGET", "", "IS"}}, each(r.Figures(), Figure.row)...)
	return strings.Join([]string{heading, tabulate(runs), tabulate(figures)}, "\n") + failures
}

func (r Run) row() []string {
	longest, total := r.API.outage()
	gap, floor := blank, blank
	if gaps := r.gaps(); len(gaps) > 0 {
		gap = fmt.Sprintf("%.2f", median(gaps))
	}
	if r.Floor != (Floor{}) {
		floor = r.Floor.of(r.Shape).String()
	}
	return []string{
		r.Shape.String(), string(r.Contender), r.Total.String(), longest.String(), total.String(), r.API.failures(), r.Workload.failures(),
		gap, floor, fmt.Sprintf("%.1f to %.1f", r.Load.Before, r.Load.After), fmt.Sprintf("%.0f%%", 100*r.Load.Busy),
	}
}

func (a Availability) failures() string { return fmt.Sprintf("%d of %d", a.Failed, a.Requests) }

func (f Figure) row() []string {
	var target, verdict string
	if f.Target != nil {
		target, verdict = f.Target.Text, "MISSED"
		if f.Target.MetBy(f.Value) {
			verdict = "met"
		}
	}
	return []string{f.Name, strconv.FormatFloat(f.Value, 'f', 2, 64), target, verdict, f.Meaning}
}

// Profile returns where the time of a run went.
func (r Run) Profile() string {
	text := fmt.Sprintf("%s took %s s.\n\n%s\n", r.Entry, r.Total, tabulate(r.stepRows()))
	list := func(title string, items []string) {
		if len(items) > 0 {
			text += title + ": " + strings.Join(items, ", ") + "\n"
		}
	}
	list("The whole cluster", each(r.spansWhere(func(s Span) bool { return s.Node == "" }), func(s Span) string {
		return cmp.Or(s.Step, s.Phase) + " " + s.Duration.String()
	}))
	list("Gaps between machines", each(r.gaps(), func(gap Seconds) string { return fmt.Sprintf("%.2f", float64(gap)) }))
	list("API outages", each(r.API.Outages, func(i Interval) string { return fmt.Sprintf("%s from %s", i.Duration, i.Start) }))
	if r.Repeats > 0 {
		text += fmt.Sprintf("Commands that failed and were given again: %d\n", r.Repeats)
	}
	if f := r.Floor; f != (Floor{}) {
		text += fmt.Sprintf("Floor: %s, with %s to stop and %s to start a control-plane node, and %s for a worker\n",
			f.of(r.Shape), f.ControlPlaneStop, f.ControlPlaneStart, f.Worker)
	}
	return text
}

// stepRows has a column for each node, and a row for each phase with its steps below it. Repeats are added up.
func (r Run) stepRows() [][]string {
	type line struct{ phase, step string }
	nodes := r.Shape.Nodes()
	var lines []line
	times := map[line]map[string]Seconds{}
	// The control plane comes first, since a worker's steps are among its own.
	for _, node := range nodes {
		next := 0
		for _, span := range r.spansWhere(func(s Span) bool { return s.Node == node }) {
			l := line{span.Phase, span.Step}
			if times[l] == nil {
				lines, times[l] = slices.Insert(lines, next, l), map[string]Seconds{}
			}
			times[l][node] += span.Duration
			next = slices.Index(lines, l) + 1
		}
	}

	rows := [][]string{append([]string{"STEP"}, nodes...)}
	for _, l := range lines {
		row := []string{cmp.Or(l.step, l.phase)}
		if l.phase != "" && l.step != "" {
			row[0] = "  " + l.step
		}
		for _, node := range nodes {
			cell := blank
			if took, ran := times[l][node]; ran {
				cell = took.String()
			}
			row = append(row, fmt.Sprintf("%5s", cell))
		}
		rows = append(rows, row)
	}
	for i, node := range nodes {
		rows[0][i+1] = fmt.Sprintf("%5s", node)
	}
	return rows
}

func tabulate(rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A Builder takes every write.
	return text.String()
}
