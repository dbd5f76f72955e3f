package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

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

// hookLines shows the hooks that are running and then those that have failed, as far as there is room.
func (s *progress) hookLines(room int) []console.Line {
	all := slices.SortedFunc(maps.Values(s.hooks), byStart)
	in := func(phases ...inplacev1.HookRunPhase) []*inplacev1.HookRun {
		return where(all, func(run *inplacev1.HookRun) bool { return slices.Contains(phases, run.Status.Phase) })
	}
	runs := append(in("", inplacev1.HookRunRunning), in(inplacev1.HookRunFailed)...)
	var rest []console.Line
	if shown := room - 3; len(runs) > room-2 {
		if shown < 1 {
			return nil
		}
		runs, rest = runs[:shown], []console.Line{console.Faint.Linef("and %d more", len(runs)-shown)}
	}
	if len(runs) == 0 {
		return nil
	}
	rows, styles := [][]string{{"HOOK", "POINT", "PHASE", "TIME", "FOR"}}, []console.Style{console.Bold}
	for _, run := range runs {
		end, style := s.now(), console.Cyan
		if run.Status.Phase == inplacev1.HookRunFailed {
			end, style = run.Status.FinishedAt.Time, console.Red
		}
		rows = append(rows, []string{run.Spec.Hook, string(run.Spec.Point), hookPhase(run), span(end.Sub(run.CreationTimestamp.Time)), hookSubject(run)})
		styles = append(styles, style)
	}
	return append(section(rows, styles), rest...)
}

// section is a table after an empty line.
func section(rows [][]string, styles []console.Style) []console.Line {
	lines := console.Table(rows)
	for i := range lines {
		lines[i].Style = styles[i]
	}
	return append([]console.Line{{}}, lines...)
}
