package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

func (s *progress) draw() {
	if s.out.CanDraw() {
		s.out.Draw(s.frame(console.Faint.Linef("Ctrl-C detaches; the upgrade goes on.")))
	}
}

// keep leaves the last frame on the terminal.
func (s *progress) keep() {
	if s.out.CanDraw() {
		s.out.Print(s.frame()...)
	}
}

// frame fills the terminal's height in order of importance: the standing, the message, a few hooks, the machines, the hops.
func (s *progress) frame(footer ...console.Line) []console.Line {
	const (
		// messageLines is what an ordinary message gets at most. A stall's is shown whole, since it ends with the remedy.
		messageLines = 2
		// fewest is a table's gap and heading, a row, and the line that counts the rest.
		fewest = 4
	)
	width, room := s.out.Room()
	status, style := s.upgrade.Status, phaseStyle(s.upgrade.Status.Phase)
	lines := s.out.Paragraph(cmp.Or(style, console.Bold), "", fmt.Sprintf("%s %s: %s", s.upgrade.Spec.ClusterName, aimOf(s.upgrade), s.standing()))
	if s.trouble != nil {
		lines = append(lines, console.Yellow.Linef("%s", s.complaint()))
	}
	if bar := progressBar(status.Progress, width); bar != "" && room > 2*fewest {
		lines = append(lines, console.Line{Text: bar, Style: style})
	}
	if message := s.out.Paragraph(console.Plain, "", s.message()); s.advice(s.upgrade) != "" {
		lines = slices.Concat(lines, message, s.out.Paragraph(console.Yellow, "", s.advice(s.upgrade)))
	} else {
		lines = append(lines, message[:min(len(message), messageLines)]...)
	}

	room -= len(lines) + len(footer)
	hooks := s.hookLines(min(max(room/3, fewest), room-fewest))
	room -= len(hooks)
	machines := s.current()
	hops := s.hopLines(max(room/3, room-len(machines)-2))
	if room-len(hops) < min(fewest, len(machines)+2) {
		hops = nil
	}
	return slices.Concat(lines, hops, s.machineLines(machines, room-len(hops)), hooks, footer)
}

func phaseStyle(phase inplacev1.ClusterUpgradePhase) console.Style {
	switch phase {
	case inplacev1.ClusterUpgradeSucceeded:
		return console.Green
	case inplacev1.ClusterUpgradeStalled:
		return console.Red
	case inplacev1.ClusterUpgradeCancelled, inplacev1.ClusterUpgradeSuspended:
		return console.Yellow
	default:
		return console.Plain
	}
}

func progressBar(progress string, width int) string {
	const longest = 50
	var done, total int32
	if _, err := fmt.Sscanf(progress, "%d/%d", &done, &total); err != nil || done < 0 || total < max(done, 1) || width < 3 {
		return ""
	}
	length := min(width-2, longest)
	filled := length * int(done) / int(total)
	return "[" + strings.Repeat("#", filled) + strings.Repeat(".", length-filled) + "]"
}

// hopLines shows the present hop, and as many around it as there is room for.
func (s *progress) hopLines(room int) []console.Line {
	hops := s.upgrade.Status.Hops
	shown := min(len(hops), room-2)
	if shown < 1 {
		return nil
	}
	present := slices.IndexFunc(hops, func(hop inplacev1.Hop) bool { return !hop.HandedBack })
	if present < 0 {
		present = len(hops)
	}
	first := max(min(present-(shown-1)/2, len(hops)-shown), 0)

	rows, styles := [][]string{{"HOP", "POOL", "FROM", "TO", "LEFT"}}, []console.Style{console.Bold}
	for i, hop := range hops[first : first+shown] {
		left, style := count(hop.Remaining, "machine"), console.Plain
		switch {
		case hop.HandedBack:
			left, style = "done", console.Green
		case hop.Remaining == 0:
			left = "hand-back"
		}
		if first+i == present && !finished(s.upgrade) {
			style = console.Cyan
		}
		rows = append(rows, []string{fmt.Sprintf("%d/%d", first+i+1, len(hops)), hop.Pool, hop.From, hop.To, left})
		styles = append(styles, style)
	}
	return section(rows, styles)
}

// machineLines gives each machine a line or, without the room, those that matter most.
func (s *progress) machineLines(machines []*inplacev1.MachineUpgrade, room int) []console.Line {
	var rest []console.Line
	if shown := room - 3; len(machines) > room-2 {
		if shown < 1 {
			return nil
		}
		machines = mostUrgentFirst(machines)
		machines, rest = machines[:shown], []console.Line{console.Faint.Linef("and %d more: %s", len(machines)-shown, tally(machines[shown:]))}
	}
	if len(machines) == 0 {
		return nil
	}
	rows, styles := [][]string{{"MACHINE", "NODE", "TO", "PHASE", "TIME", "STEP"}}, []console.Style{console.Bold}
	for _, m := range machines {
		rows = append(rows, []string{m.Spec.MachineName, m.Spec.NodeName, m.Spec.Version, string(m.Status.Phase), s.timeOf(m), machineDetail(m)})
		style := map[int]console.Style{stalledUrgency: console.Red, atWorkUrgency: console.Cyan}[urgency(m)]
		if machineupgrades.Verified(m) {
			style = console.Green
		}
		styles = append(styles, style)
	}
	// A Node is often named as its Machine is, and the step is worth more than either.
	if width, _ := s.out.Room(); len(console.Table(rows)[0].Text)+len("UpgradeControlPlane") > width+len("STEP") {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 1, 2)
		}
	}
	return append(section(rows, styles), rest...)
}

func mostUrgentFirst(machines []*inplacev1.MachineUpgrade) []*inplacev1.MachineUpgrade {
	var by [doneUrgency + 1][]*inplacev1.MachineUpgrade
	for _, m := range machines {
		level := urgency(m)
		by[level] = append(by[level], m)
	}
	return slices.Concat(by[:]...)
}

// tally counts machines by phase, in the order in which the phases appear.
func tally(machines []*inplacev1.MachineUpgrade) string {
	var phases []string
	counts := map[string]int{}
	for _, m := range machines {
		phase := string(cmp.Or(m.Status.Phase, "Waiting"))
		if counts[phase]++; counts[phase] == 1 {
			phases = append(phases, phase)
		}
	}
	for i, phase := range phases {
		phases[i] = fmt.Sprintf("%d %s", counts[phase], phase)
	}
	return strings.Join(phases, ", ")
}

// timeOf is how long the machine has been in its phase or, once it is upgraded, how long its turn took.
func (s *progress) timeOf(m *inplacev1.MachineUpgrade) string {
	var turn time.Duration
	for _, timing := range m.Status.Timings {
		if timing.Step == "" && timing.Duration != nil && slices.Contains([]inplacev1.MachineUpgradePhase{
			inplacev1.MachineUpgradeChecking, inplacev1.MachineUpgradeDraining, inplacev1.MachineUpgradeUpgrading, inplacev1.MachineUpgradeVerifying,
		}, timing.Phase) {
			turn += timing.Duration.Duration
		}
	}
	switch {
	case machineupgrades.Verified(m) && turn > 0:
		return span(turn)
	case urgency(m) < waitingUrgency && !m.Status.PhaseSince.IsZero():
		return span(s.now().Sub(m.Status.PhaseSince.Time))
	default:
		return ""
	}
}

// section is a table after an empty line.
func section(rows [][]string, styles []console.Style) []console.Line {
	lines := console.Table(rows)
	for i := range lines {
		lines[i].Style = styles[i]
	}
	return append([]console.Line{{}}, lines...)
}
