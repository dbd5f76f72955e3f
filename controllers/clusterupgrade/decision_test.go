package clusterupgrade

import (
	"testing"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

func TestOnlyAStepThatHasGoneWellMayGoUnreported(t *testing.T) {
	taken := func(a action) decision { return do(a, inplacev1.ClusterUpgradeUpgrading, "Reason", "Message.") }
	refusedHold := taken(arm)
	refusedHold.Outcome = outcome.Stalled("HandBackRefused", "Message.")

	for name, test := range map[string]struct {
		decision decision
		fleeting bool
	}{
		"a hold":                        {taken(arm), true},
		"a hold that was refused":       {refusedHold, false},
		"a record, which may repeat":    {taken(record), false},
		"a turn, which gets an event":   {start("w1"), false},
		"a wait":                        {cleaning([]string{"w1"}), false},
		"an end, after which none look": {cancelled("of a test"), false},
	} {
		if got := test.decision.fleeting(); got != test.fleeting {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
