package extension

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// recheck is how soon the checks are repeated. Each time reads both clusters.
const recheck = 5 * time.Second

// situation is all that one call of UpdateMachine decides by.
type situation struct {
	site
	machine *clusterv1.Machine

	// upgrade is the Machine's MachineUpgrade to the target, if it has one.
	upgrade *inplacev1.MachineUpgrade
}

type action string

const (
	nothing action = ""
	stage   action = "stage"
	drain   action = "drain"
	upgrade action = "upgrade"
	discard action = "discard"
)

type decision struct {
	action action
	outcome.Outcome
}

// awaitsWord reports whether the Machine goes no further until it is told to. Only then are the clusters read.
func awaitsWord(m *inplacev1.MachineUpgrade) bool {
	if m == nil {
		return true
	}
	phase, goal := m.Status.Phase, m.Spec.Goal
	return m.DeletionTimestamp.IsZero() && (phase == inplacev1.MachineUpgradeSucceeded ||
		(phase == inplacev1.MachineUpgradeStaged && goal == inplacev1.GoalStage) ||
		(phase == inplacev1.MachineUpgradeDrained && goal == inplacev1.GoalDrain))
}

// outdated reports whether the Machine is being staged by a policy or a catalog that no longer applies.
func (s *situation) outdated() bool {
	m := s.upgrade
	return m != nil && m.Spec.Goal == inplacev1.GoalStage && m.DeletionTimestamp.IsZero() &&
		(m.Spec.Policy != s.target.Policy || !equality.Semantic.DeepEqual(m.Spec.Artifacts, s.target.Artifacts))
}

// follow passes on what a MachineUpgrade that awaits no word is doing. It is pure.
func follow(s *situation) decision {
	m := s.upgrade
	progress := outcome.Of(m)
	switch {
	case !m.DeletionTimestamp.IsZero():
		return wait(capi.ID(m)+": is being deleted. The upgrade starts over once it is gone.", outcome.Soon)
	case m.Status.Phase == inplacev1.MachineUpgradeCancelled && machineupgrades.AtRest(m):
		return s.do(discard, "starting over")
	case progress.Stalled:
		return wait(progress.Message, outcome.Later)
	case progress.Message == "":
		return wait(capi.ID(s.machine)+": starting.", outcome.Soon)
	default:
		return wait(progress.Message, outcome.Soon)
	}
}

// decide chooses the word for a Machine that awaits one. It is pure.
func decide(s *situation) decision {
	m, id := s.upgrade, capi.ID(s.machine)
	succeeded := m != nil && m.Status.Phase == inplacev1.MachineUpgradeSucceeded
	if s.runsTarget(s.machine) && (m == nil || succeeded) {
		if upset := s.upset(); upset != "" {
			return wait(upset, outcome.Soon)
		}
		return decision{Outcome: outcome.Outcome{Succeeded: true, Message: fmt.Sprintf("%s: runs %s and is healthy.", id, s.target.Version)}}
	}
	if succeeded {
		return wait(fmt.Sprintf("%s: was upgraded, and does not run %s now, as after a rollback at its console. Find out why, and delete %s to upgrade it again.",
			id, s.target.Version, capi.ID(m)), outcome.Later)
	}

	switch obstacle := s.obstacle(); {
	case obstacle != "":
		return wait(obstacle, recheck)
	case m == nil:
		return s.do(stage, "staging "+s.target.Version.String())
	case m.Status.Phase == inplacev1.MachineUpgradeStaged:
		return s.do(drain, "getting ready for its upgrade")
	default:
		return s.do(upgrade, "being upgraded to "+s.target.Version.String())
	}
}

func (s *situation) do(next action, what string) decision {
	return decision{action: next, Outcome: outcome.Outcome{Message: capi.ID(s.machine) + ": " + what + ".", LookAgain: outcome.AtOnce}}
}

func wait(message string, lookAgain time.Duration) decision {
	return decision{Outcome: outcome.Outcome{Message: message, LookAgain: lookAgain}}
}
