package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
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
