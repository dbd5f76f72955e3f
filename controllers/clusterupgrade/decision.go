package clusterupgrade

import (
	"fmt"
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// action is one thing that a reconcile can do.
type action string

// The actions, in the order of an upgrade in which all goes well, and then the others.
const (
	claim          action = "claim"
	reserve        action = "reserve"
	stage          action = "stage"
	begin          action = "begin"
	pin            action = "pin"
	runHooks       action = "run hooks"
	arm            action = "arm"
	pause          action = "pause"
	drainMachine   action = "drain"
	upgradeMachine action = "upgrade"
	record         action = "record"
	release        action = "release"
	endHold        action = "end hold"
	succeed        action = "succeed"

	nothing         action = ""
	discard         action = "discard"
	restoreHold     action = "restore hold"
	retreat         action = "retreat"
	stop            action = "stop"
	abandonMachines action = "abandon"
	cancel          action = "cancel"
	wake            action = "wake"
	conclude        action = "conclude"
)

// decision is an action, and where the upgrade stands once it is taken.
type decision struct {
	action   action
	pool     string
	machines []string
	hooks    []inplacev1.HookRunSpec

	// starts is true of an action that leads up to a machine's turn.
	starts bool

	phase inplacev1.ClusterUpgradePhase
	outcome.Outcome
}

// handOverTime is more than one machine's turn takes to follow another's, unless something is in the way.
const handOverTime = 5 * time.Second

// needsEtcd reports whether the action depends on the health of etcd's members, given how long ago a machine
// last made progress.
func (d decision) needsEtcd(sinceProgress time.Duration) bool {
	switch d.action {
	case claim, stage, begin, upgradeMachine, release, conclude:
		return true
	case arm, pause, drainMachine:
		// They were asked before the work that has just finished, and will be before any machine changes.
		return sinceProgress > handOverTime
	default:
		return false
	}
}

// fleeting reports whether the action has gone well, and the next look has newer things to say. A record is not:
// another writer that keeps putting the version back makes it the action for good.
func (d decision) fleeting() bool {
	return d.LookAgain == outcome.AtOnce && slices.Contains([]action{reserve, stage, pin, arm, pause, upgradeMachine, release, endHold}, d.action)
}

func (d decision) on(machines ...string) decision {
	d.machines = machines
	return d
}

func (d decision) starting() decision {
	d.starts = d.action != nothing
	return d
}

func do(a action, phase inplacev1.ClusterUpgradePhase, reason, message string) decision {
	return decision{action: a, phase: phase, Outcome: outcome.Working(reason, message, outcome.AtOnce)}
}

func wait(phase inplacev1.ClusterUpgradePhase, reason, message string) decision {
	return decision{phase: phase, Outcome: outcome.Working(reason, message, outcome.Later)}
}

func blocked(finding plan.Finding) decision {
	return decision{phase: inplacev1.ClusterUpgradeWaiting, Outcome: outcome.Blocked(finding)}
}

// onlyMaintains reports whether there is work, and none of it changes a version.
func (s *situation) onlyMaintains() bool {
	return s.only != "" || (len(s.way) > 0 && !slices.ContainsFunc(s.way, func(hop plan.Hop) bool { return !hop.From.Equal(hop.To) }))
}

func (s *situation) preparing() string {
	if s.onlyMaintains() {
		return fmt.Sprintf("Preparing maintenance at %s.", s.final)
	}
	return fmt.Sprintf("Preparing the upgrade to %s.", s.final)
}

func (s *situation) staging(machines []string) string {
	wanted := s.wanted(machines[0])
	if wanted.KeepsVersion {
		return fmt.Sprintf("Checking what is due on %s.", describe(machines))
	}
	return fmt.Sprintf("Staging %s on %s.", wanted.Version, describe(machines))
}

func (s *situation) allStaged() string {
	if s.onlyMaintains() {
		return "Every check has passed, and what is due is staged everywhere."
	}
	return fmt.Sprintf("Every check has passed, and %s is staged everywhere.", s.final)
}

func reserving(s *situation) decision {
	if !s.started {
		return do(reserve, inplacev1.ClusterUpgradeStaging, "Staging", s.preparing())
	}
	return do(reserve, inplacev1.ClusterUpgradeHandingBack, "HandingBack", "Noting which pools still await their hand-back.")
}

func holdFor(s *situation, id string) decision {
	next := do(arm, holdPhase(s.pools[id]), "Holding", fmt.Sprintf("Holding the Cluster for %s.", id))
	next.pool = id
	return next
}

func holdPhase(held pool) inplacev1.ClusterUpgradePhase {
	if held.controlPlane && len(held.remaining) > 0 {
		return inplacev1.ClusterUpgradeUpgrading
	}
	return inplacev1.ClusterUpgradeHandingBack
}

// giveBack ends a hold that was in vain.
func giveBack(how action) decision {
	return do(how, inplacev1.ClusterUpgradeWaiting, "Releasing", "Releasing the Cluster, in which no machine has changed its version.")
}

func startOver(outdated []string) decision {
	return do(discard, inplacev1.ClusterUpgradeStaging, "Staging", "Starting over with the request as it is now.").on(outdated...)
}

func start(machines ...string) decision {
	return do(drainMachine, inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", describe(machines)+": starting.").on(machines...)
}

func cleaning(machines []string) decision {
	return wait(inplacev1.ClusterUpgradeUpgrading, "CleaningUp", "Removing what the upgrade left on "+describe(machines)+".")
}

func stopping(machines ...string) decision {
	return do(stop, inplacev1.ClusterUpgradeWaiting, "Stopping", "Removing our marks from "+describe(machines)+".").on(machines...)
}

func success(s *situation) decision {
	which := "Every Machine"
	if s.leavesBehind {
		which = "Every Machine that the request includes"
	}
	message := fmt.Sprintf("%s runs %s, and Cluster API has accepted that.", which, s.final)
	if !s.started {
		message = fmt.Sprintf("%s already runs %s.", which, s.final)
	}
	switch s.only {
	case inplacev1.ScopeCertificates:
		message = "Nothing is left to do on the control plane's certificates."
	case inplacev1.ScopeSoftware:
		message = fmt.Sprintf("Every Machine that the request includes has the software of %s.", s.final)
	}
	next := do(succeed, inplacev1.ClusterUpgradeSucceeded, "Succeeded", message)
	next.Succeeded = true
	return next
}

func cancelled(why string) decision {
	return do(cancel, inplacev1.ClusterUpgradeCancelled, "Cancelled", "Stopped, because "+why+".")
}

var describe = rollout.Describe
