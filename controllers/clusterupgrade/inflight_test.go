package clusterupgrade

import (
	"testing"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

func TestTheClustersGoUnreadOnlyWhileNothingCanBeDecided(t *testing.T) {
	draining := func(names ...string) change {
		return in(inplacev1.MachineUpgradeDraining, inplacev1.GoalDrain, names...)
	}
	upgrading := func(names ...string) change {
		return in(inplacev1.MachineUpgradeUpgrading, inplacev1.GoalUpgrade, names...)
	}
	refused := func(s *situation) {
		outcome.Working(machineupgrades.DrainBlocked, "", 0).SetConditions(s.machines["w1"])
	}

	for name, test := range map[string]struct {
		given  change
		unread bool
	}{
		"a control-plane node is upgraded": {upgrading("cp1"), true},
		"one is drained":                   {draining("cp1"), false},
		"the pace is full":                 {all(draining("w1"), upgrading("w2")), true},
		"it has room":                      {upgrading("w1"), false},
		"a worker waits for the word":      {all(drained("w1"), upgrading("w2")), false},
		"a drain is blocked":               {all(draining("w1", "w2"), refused), false},
		"another worker has failed":        {all(draining("w1", "w2"), rolledBack("w3")), false},
		"an obstacle is listed":            {all(draining("w1", "w2"), func(s *situation) { s.showsObstacle = true }), false},
		"the upgrade is cancelled":         {all(draining("w1", "w2"), func(s *situation) { s.cancelled = true }), false},
	} {
		if got := given(test.given).onlyFollows(func(inFlight int) bool { return inFlight >= 2 }); got != test.unread {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
