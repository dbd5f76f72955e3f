package summary

import (
	"slices"
	"testing"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
)

func TestWorkTakesAsLongAsItsPaceMakesIt(t *testing.T) {
	const turn, soak = 10 * time.Second, time.Hour
	var (
		pending = func(n int, domain string) []Turn {
			return slices.Repeat([]Turn{{Left: turn, FailureDomain: domain}}, n)
		}
		flying  = func(left time.Duration) Turn { return Turn{Left: left, InFlight: true} }
		wide    = rollout.Pace{MaxUnavailable: 10}
		careful = rollout.Pace{MaxUnavailable: 10, Canaries: 2, Soak: soak}
	)
	for name, test := range map[string]struct {
		work Work
		want time.Duration
	}{
		"nothing left":                        {Work{Pace: careful}, 0},
		"one at a time by default":            {Work{Turns: pending(3, "")}, 3 * turn},
		"full waves":                          {Work{Pace: wide, Turns: pending(50, "")}, 5 * turn},
		"and one more for a straggler":        {Work{Pace: wide, Turns: pending(51, "")}, 6 * turn},
		"no wave spans failure domains":       {Work{Pace: wide, Turns: slices.Concat(pending(2, "b"), pending(11, "a"), pending(2, "b"))}, 3 * turn},
		"canaries, their soak, the rest":      {Work{Pace: careful, Turns: pending(12, "")}, 2*turn + soak},
		"no soak with nobody after it":        {Work{Pace: careful, Turns: pending(2, "")}, turn},
		"the last canary in flight":           {Work{Pace: careful, Done: 1, Turns: append(pending(3, ""), flying(turn/2))}, turn/2 + soak + turn},
		"no second soak":                      {Work{Pace: careful, Done: 2, Turns: pending(10, "")}, turn},
		"the first free place takes the next": {Work{Pace: rollout.Pace{MaxUnavailable: 2}, Turns: append(pending(1, ""), flying(turn), flying(turn/2))}, turn/2 + turn},
	} {
		if got := test.work.Takes(); got != test.want {
			t.Errorf("%s: takes %s, want %s", name, got, test.want)
		}
	}
}
