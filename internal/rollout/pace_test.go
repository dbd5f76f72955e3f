package rollout

import (
	"strings"
	"testing"
	"time"
)

// pool reads machines such as "a1 a2:done b1:down:unapproved", where the letter is the failure domain.
func pool(pace Pace, now time.Time, machines string) Pool {
	p := Pool{ID: "md", Pace: pace}
	for _, text := range strings.Fields(machines) {
		parts := strings.Split(text, ":")
		m := Machine{Name: parts[0], FailureDomain: text[:1], Turn: Pending, Approved: true}
		for _, trait := range parts[1:] {
			map[string]func(){
				"flying": func() { m.Turn = InFlight }, "done": func() { m.Turn = Done }, "out": func() { m.Turn = NoTurn },
				"down": func() { m.Service = Down }, "aside": func() { m.Service = SetAside },
				"unapproved": func() { m.Approved = false }, "begun": func() { m.Begun = true }, "fresh": func() { m.HealthySince = now },
			}[trait]()
		}
		p.Machines = append(p.Machines, m)
	}
	return p
}

func TestWhatMayStart(t *testing.T) {
	one, two, three := Pace{MaxUnavailable: 1}, Pace{MaxUnavailable: 2}, Pace{MaxUnavailable: 3}
	canaries := Pace{MaxUnavailable: 3, Canaries: 2, Soak: time.Minute}
	now := time.Unix(1e9, 0)
	for _, test := range []struct {
		name           string
		pace           Pace
		machines, want string
	}{
		{"one at a time", one, "a1 a2", "a1"},
		{"and no second", one, "a1:flying a2", AtPace},
		{"a place that is free is taken", three, "a1:flying a2:done a3 a4 a5", "a3 a4"},
		{"a node that is down counts, even outside the hop", three, "a1 a2 a3 a4:down:out", "a1 a2"},
		{"and may take every place", two, "a1 a2:down a3:down", NodeUnhealthy},
		{"it is passed over", two, "a1:down a2", "a2"},
		{"and waited for in the end", two, "a1:down a2:done", NodeUnhealthy},
		{"one in flight counts once", two, "a1:flying:down a2", "a2"},
		{"an upgraded node that is down stops all", three, "a1:done:down a2", NodeUnhealthy},
		{"someone else's cordon counts", three, "a1:done:aside a2 a3 a4", "a2 a3"},
		{"but never takes the last place", one, "a1:done:aside a2 a3", "a2"},
		{"failure domains go one after another", three, "b1 a1 b2 a2", "a1 a2"},
		{"and never two at once", three, "b1:flying a1", AtPace},
		{"one that is under way is finished first", three, "a1 b1:done b2", "b2"},
		{"even if that means waiting", three, "a1 b1:done b2:down", NodeUnhealthy},
		{"but not for an approval", three, "a1 b1:done b2:unapproved", "a1"},
		{"nothing starts unapproved", three, "a1:unapproved a2:unapproved", AwaitingApproval},
		{"a turn that has begun goes first", one, "a1 b1:begun", "b1"},
		{"and keeps its place", one, "a1 a2:begun:unapproved", AwaitingApproval},
		{"canaries go first", canaries, "a1 a2 a3", "a1 a2"},
		{"within the pace", Pace{MaxUnavailable: 1, Canaries: 2}, "a1 a2 a3", "a1"},
		{"the rest wait for all of them", canaries, "a1:done a2:flying a3", AtPace},
		{"and for the soak of the last", canaries, "a1:done a2:done:fresh a3", Soaking},
		{"and then start", canaries, "a1:done a2:done a3 a4", "a3 a4"},
		{"there is no second soak", canaries, "a1:done a2:done a3:done:fresh a4", "a4"},
		{"a machine that joined at the version is no canary", canaries, "a1:out a2:out a3 a4 a5", "a3 a4"},
	} {
		t.Run(test.name, func(t *testing.T) {
			names, wait := pool(test.pace, now, test.machines).Next(now)
			if got := strings.Join(names, " ") + wait.Reason; got != test.want {
				t.Errorf("got %q (%s), want %q", got, wait.Message, test.want)
			}
		})
	}
}
