package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// progress is one upgrade as it is shown: drawn anew on a terminal (frame.go), and anywhere else a line for each change.
type progress struct {
	*plugin
	upgrade  *inplacev1.ClusterUpgrade
	machines map[client.ObjectKey]*inplacev1.MachineUpgrade
	hooks    map[client.ObjectKey]*inplacev1.HookRun

	contact
	// listed is true once the machines are known, and blind if they may not be watched.
	listed, blind bool
	// lastSaid is what the latest line about the upgrade itself had to tell.
	lastSaid string
}

func (p *plugin) newProgress(upgrade *inplacev1.ClusterUpgrade) *progress {
	s := &progress{plugin: p, machines: map[client.ObjectKey]*inplacev1.MachineUpgrade{}, hooks: map[client.ObjectKey]*inplacev1.HookRun{}}
	s.noteUpgrade(upgrade)
	return s
}

// say writes a line that stays.
func (s *progress) say(style console.Style, text string) {
	s.out.Print(style.Linef("%s %s", s.now().Format(time.TimeOnly), text))
}

func (s *progress) noteContact(trouble error) {
	if text := s.note(trouble); text != "" && !s.out.CanDraw() {
		s.say(console.Plain, text)
	}
}

func (s *progress) noteUpgrade(upgrade *inplacev1.ClusterUpgrade) {
	s.upgrade = upgrade
	status := upgrade.Status
	// The machine's own lines tell of its steps.
	message, _, _ := strings.Cut(strings.TrimSuffix(s.message(), "."), " (step ")
	state := string(status.Phase) + status.Progress + message
	if status.Phase == inplacev1.ClusterUpgradeStalled {
		state += s.message()
	}
	if s.out.CanDraw() || state == s.lastSaid || finished(upgrade) {
		return
	}
	s.lastSaid = state
	s.say(console.Plain, fmt.Sprintf("Cluster/%s %s: %s", upgrade.Spec.ClusterName, s.standing(), s.message()))
	if advice := s.advice(upgrade); advice != "" {
		s.say(console.Plain, advice)
	}
}

func (s *progress) noteMachines(n news[*inplacev1.MachineUpgrade]) {
	n.objects = hopsOf(s.upgrade, n.objects)
	for _, m := range n.objects {
		before := s.machines[client.ObjectKeyFromObject(m)]
		// Whoever attaches to thousands of machines is told only of those that are busy.
		isNews := (before != nil && machineLine(before) != machineLine(m)) || (before == nil && (s.listed || urgency(m) <= atWorkUrgency))
		if isNews && !n.deleted && m.Status.Phase != "" && !s.out.CanDraw() {
			s.say(console.Plain, machineLine(m))
		}
	}
	n.applyTo(s.machines)
	s.listed = s.listed || n.complete
}

// standing is the upgrade's phase, how far it has come and how long it has to go.
func (s *progress) standing() string {
	status := s.upgrade.Status
	parts := []string{string(cmp.Or(status.Phase, "Requested"))}
	if status.Progress != "" {
		parts = append(parts, status.Progress+" machines")
	}
	switch left := timeLeft(status, s.now()); left {
	case "":
	case overdue:
		parts = append(parts, "taking longer than expected")
	default:
		parts = append(parts, "about "+left+" left")
	}
	if !status.NextWindowAt.IsZero() {
		parts = append(parts, "next window in "+span(status.NextWindowAt.Sub(s.now())))
	}
	return strings.Join(parts, ", ")
}

func (s *progress) message() string {
	return cmp.Or(s.upgrade.Status.Message, "Waiting for the manager.")
}

func machineLine(m *inplacev1.MachineUpgrade) string {
	line := fmt.Sprintf("Machine/%s %s %s", m.Spec.MachineName, m.Spec.Version, m.Status.Phase)
	if detail := machineDetail(m); detail != "" {
		line += ": " + detail
	}
	return line
}

// machineDetail is why the machine is stalled, or the agent's step while it is at work.
func machineDetail(m *inplacev1.MachineUpgrade) string {
	switch result := outcome.Of(m); {
	case result.Stalled && m.Status.RolledBack:
		return result.Reason + ", rolled back"
	case result.Stalled:
		return result.Reason
	case slices.Contains([]inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeInspecting, inplacev1.MachineUpgradeStaging, inplacev1.MachineUpgradeChecking, inplacev1.MachineUpgradeUpgrading,
	}, m.Status.Phase):
		return m.Status.Step
	default:
		return ""
	}
}

// Which machines get a line where there is no room for all, the first first.
const (
	stalledUrgency = iota
	atWorkUrgency
	stagingUrgency
	waitingUrgency
	doneUrgency
)

func urgency(m *inplacev1.MachineUpgrade) int {
	switch {
	case outcome.Of(m).Stalled || m.Status.Phase == inplacev1.MachineUpgradeFailed:
		return stalledUrgency
	case machineupgrades.InFlight(m):
		return atWorkUrgency
	case machineupgrades.Verified(m) || machineupgrades.Ended(m):
		return doneUrgency
	case m.Status.Phase == inplacev1.MachineUpgradeInspecting || m.Status.Phase == inplacev1.MachineUpgradeStaging:
		return stagingUrgency
	default:
		return waitingUrgency
	}
}

// inTurn orders machines so that each keeps its line.
func inTurn(a, b *inplacev1.MachineUpgrade) int {
	switch {
	case a.Spec.ControlPlane == b.Spec.ControlPlane:
		return cmp.Compare(a.Spec.MachineName, b.Spec.MachineName)
	case a.Spec.ControlPlane:
		return -1
	default:
		return 1
	}
}

// current returns each machine's latest hop.
func (s *progress) current() []*inplacev1.MachineUpgrade {
	return slices.SortedFunc(maps.Values(newestOfEach(slices.Collect(maps.Values(s.machines)))), inTurn)
}
