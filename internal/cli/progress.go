package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	n.objects = turnsOf(s.upgrade, n.objects)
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

// current returns each machine's latest turn.
func (s *progress) current() []*inplacev1.MachineUpgrade {
	return slices.SortedFunc(maps.Values(newestOfEach(slices.Collect(maps.Values(s.machines)))), inTurn)
}

// noteHooks takes trouble for no news: the upgrade's own message tells of its hooks too.
func (s *progress) noteHooks(n news[*inplacev1.HookRun]) {
	n.objects = where(n.objects, func(run *inplacev1.HookRun) bool { return metav1.IsControlledBy(run, s.upgrade) })
	for _, run := range slices.SortedFunc(slices.Values(n.objects), byStart) {
		before := s.hooks[client.ObjectKeyFromObject(run)]
		isNews := (before != nil && before.Status.Phase != run.Status.Phase) || (before == nil && (!n.complete || run.Status.Phase != inplacev1.HookRunSucceeded))
		if isNews && !n.deleted && run.Status.Phase != "" && !s.out.CanDraw() {
			s.say(console.Plain, hookLine(run))
		}
	}
	n.applyTo(s.hooks)
}
