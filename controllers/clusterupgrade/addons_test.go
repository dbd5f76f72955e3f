package clusterupgrade

import (
	"testing"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestAddOnsAreWaitedFor(t *testing.T) {
	var (
		begun      change = func(s *situation) { s.claimed, s.started = true, true }
		rollingOut change = func(s *situation) { s.addOns.awaited, s.addOns.since = "CoreDNS", s.now }
		tooLong    change = func(s *situation) { s.now = s.now.Add(addOnPatience + time.Second) }
		atNight    change = func(s *situation) { s.closed = true }
		lastHook   change = func(s *situation) { s.hooks = []inplacev1.Hook{{Name: "smoke", Point: inplacev1.AfterUpgrade}} }

		handedBack   = func(id string) change { return editPool(id, func(p *pool) { p.remaining, p.unrecorded = nil, false }) }
		workersNext  = all(begun, handedBack("cp"), in(inplacev1.MachineUpgradeStaged, inplacev1.GoalStage, "w1"))
		atTheEnd     = all(begun, handedBack("cp"), upgraded("md", "w1"), handedBack("md"))
		coreDNSAlone = all(begun, handedBack("cp"), handedBack("md"), editPool("cp", func(p *pool) { p.unrecorded = true }), func(s *situation) { s.addOns.alone = true })
	)
	for name, tc := range map[string]struct {
		given change
		want  string
	}{
		"workers start":               {workersNext, "drain w1"},
		"once CoreDNS is out":         {all(workersNext, rollingOut), "wait AwaitingAddOn"},
		"and are staged meanwhile":    {all(begun, handedBack("cp"), rollingOut), "stage w1"},
		"the end waits":               {all(atTheEnd, rollingOut), "wait AwaitingAddOn"},
		"the last hook runs":          {all(atTheEnd, lastHook), "run hooks smoke"},
		"only afterwards":             {all(atTheEnd, lastHook, rollingOut), "wait AwaitingAddOn"},
		"a person is asked":           {all(atTheEnd, rollingOut, tooLong), "stall AddOnNotRolledOut"},
		"CoreDNS alone takes a hold":  {coreDNSAlone, "arm cp"},
		"inside a window":             {all(coreDNSAlone, atNight), "wait OutsideWindow"},
		"and not if that's cancelled": {all(coreDNSAlone, withdrawn), "cancel"},
	} {
		if got := inShort(decide(given(tc.given))); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
