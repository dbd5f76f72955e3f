package clusterupgrade

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

func oneMachine(goal inplacev1.MachineUpgradeGoal, phase inplacev1.MachineUpgradePhase, edits ...func(*inplacev1.MachineUpgrade)) machineUpgrades {
	m := &inplacev1.MachineUpgrade{Spec: inplacev1.MachineUpgradeSpec{MachineName: "w1", Goal: goal}, Status: inplacev1.MachineUpgradeStatus{Phase: phase}}
	for _, edit := range edits {
		edit(m)
	}
	return machineUpgrades{"w1": m}
}

func TestYieldingToSomeoneElsesPause(t *testing.T) {
	drained := oneMachine(inplacev1.GoalDrain, inplacev1.MachineUpgradeDrained)
	for name, test := range map[string]struct {
		situation     situation
		decided, want action
		stalled       bool
	}{
		"a drained worker is given back":      {situation: situation{machines: drained}, want: stop},
		"unless it is being abandoned":        {situation: situation{machines: drained}, decided: abandonMachines, want: abandonMachines},
		"a worker that is upgrading finishes": {situation: situation{machines: oneMachine(inplacev1.GoalUpgrade, inplacev1.MachineUpgradeUpgrading)}},
		"nothing is deleted":                  {decided: discard},
		"success waits":                       {situation: situation{claimed: true}, decided: succeed},
		"unless there was nothing to do":      {decided: succeed, want: succeed},
		"a cancel goes ahead":                 {situation: situation{claimed: true}, decided: cancel, want: cancel},
		"an armed guard is disarmed":          {situation: situation{hold: capi.Hold{State: capi.Armed}}, decided: endHold, want: endHold},
		"a released hold needs a person":      {situation: situation{hold: capi.Hold{State: capi.Released}}, stalled: true},
		"unless it has been accepted":         {situation: situation{hold: capi.Hold{State: capi.Released}}, decided: endHold, want: endHold},
	} {
		if got := yield(&test.situation, decision{action: test.decided}); got.action != test.want || got.Stalled != test.stalled {
			t.Errorf("%s: got the action %q, stalled %t", name, got.action, got.Stalled)
		}
	}
}

func TestWhatAMoveWaitsFor(t *testing.T) {
	marked := func(m *inplacev1.MachineUpgrade) { m.Finalizers = []string{inplacev1.Finalizer} }
	deleted := func(m *inplacev1.MachineUpgrade) { m.DeletionTimestamp = new(metav1.Now()) }
	for name, test := range map[string]struct {
		machines machineUpgrades
		movable  bool
	}{
		"no machine yet":         {machineUpgrades{}, true},
		"machines not observed":  {nil, false},
		"staging":                {oneMachine(inplacev1.GoalStage, inplacev1.MachineUpgradeStaging), true},
		"told to drain":          {oneMachine(inplacev1.GoalDrain, inplacev1.MachineUpgradeStaged), false},
		"upgrading":              {oneMachine(inplacev1.GoalUpgrade, inplacev1.MachineUpgradeUpgrading), false},
		"cleaning up":            {oneMachine(inplacev1.GoalUpgrade, inplacev1.MachineUpgradeCleaningUp), false},
		"stopping":               {oneMachine(inplacev1.GoalStop, inplacev1.MachineUpgradeDrained), false},
		"succeeded, not saved":   {oneMachine(inplacev1.GoalUpgrade, inplacev1.MachineUpgradeSucceeded), false},
		"succeeded":              {oneMachine(inplacev1.GoalUpgrade, inplacev1.MachineUpgradeSucceeded, savedstatus.SaveMachine), true},
		"failed staging":         {oneMachine(inplacev1.GoalStage, inplacev1.MachineUpgradeFailed), false},
		"failed, with its marks": {oneMachine(inplacev1.GoalUpgrade, inplacev1.MachineUpgradeFailed, savedstatus.SaveMachine, marked), false},
		"failed":                 {oneMachine(inplacev1.GoalUpgrade, inplacev1.MachineUpgradeFailed, savedstatus.SaveMachine), true},
		"being deleted":          {oneMachine(inplacev1.GoalStage, inplacev1.MachineUpgradeStaged, deleted), false},
	} {
		if got := movable(&situation{machines: test.machines}, decision{}); got != test.movable {
			t.Errorf("%s: movable is %t", name, got)
		}
	}
}
