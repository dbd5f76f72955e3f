package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Pace is how fast one pool goes.
type Pace struct {
	MaxUnavailable, Canaries int
	Soak                     time.Duration
}

// Pool is a worker pool in one of its hops.
type Pool struct {
	// ID is the pool as Kind/name.
	ID string
	Pace

	// Machines are all that it has. Those that are Pending are in the hop's order.
	Machines []Machine
}

// Machine is where one machine stands in the hop.
type Machine struct {
	Name, FailureDomain string
	Turn                Turn
	Service             Service

	Approved bool

	// Begun is true for a Pending machine that an earlier turn has left half-upgraded, or has run a hook for.
	Begun bool

	// HealthySince is the later of the end of its turn and its Node's last becoming Ready.
	HealthySince time.Time
}

// Turn is how far a machine has come in the hop.
type Turn int

// A machine has no turn if the hop leaves it out, or has found it at its version.
const (
	NoTurn Turn = iota
	Pending
	InFlight
	Done
)

// Service is whether a machine's node takes work, apart from what we do to it.
type Service int

const (
	// Serving is a healthy node.
	Serving Service = iota
	// Down is a node that is unhealthy, or has yet to join, or is leaving.
	Down
	// SetAside is a node that a person has cordoned, or has skipped while it is down. That may be for good, so it
	// never takes the last place.
	SetAside
)

// Wait is why nothing may start.
type Wait struct {
	Reason, Message string

	// Until is when the wait ends by itself, if that is known.
	Until time.Time
}

// Next returns the machines that may start now or, if there are none, why not.
func (p Pool) Next(now time.Time) ([]string, Wait) {
	if upset := p.where(func(m Machine) bool { return m.Turn == Done && m.Service == Down }); len(upset) > 0 {
		return nil, unhealthy(upset[0], "is down after its upgrade")
	}
	room, wait := p.room(now)
	if room <= 0 {
		return nil, wait
	}

	pending := p.where(func(m Machine) bool { return m.Turn == Pending })
	approved := p.where(func(m Machine) bool { return m.Turn == Pending && m.Approved })
	if len(approved) == 0 && len(pending) > 0 {
		return nil, Wait{Reason: AwaitingApproval, Message: fmt.Sprintf("%s: has %s left, and waits for approval.", p.ID, Describe(names(pending)))}
	}
	// It is out of service already, so no other may take its place.
	if halfway := p.where(func(m Machine) bool { return m.Turn == Pending && m.Begun && !m.Approved }); len(halfway) > 0 {
		return nil, Wait{Reason: AwaitingApproval, Message: fmt.Sprintf("%s: waits for the approval of %s, whose turn has begun.", p.ID, Describe(names(halfway)))}
	}
	domain := p.failureDomain(approved)
	approved = slices.DeleteFunc(approved, func(m Machine) bool { return m.FailureDomain != domain })
	able := slices.DeleteFunc(slices.Clone(approved), func(m Machine) bool { return m.Service == Down })
	switch {
	case len(able) > 0:
		slices.SortStableFunc(able, func(a, b Machine) int { return cmp.Compare(rank(a), rank(b)) })
		return names(able[:min(room, len(able))]), Wait{}
	case len(approved) > 0:
		return nil, unhealthy(approved[0], "is next, and is down")
	default:
		return nil, p.atPace()
	}
}

// The reasons of a Wait.
const (
	AwaitingApproval = "AwaitingApproval"
	AtPace           = "AtPace"
	Soaking          = "Soaking"
	NodeUnhealthy    = "NodeUnhealthy"
)

// room returns how many more machines may be in flight, and why not more.
func (p Pool) room(now time.Time) (int, Wait) {
	var (
		flying = p.where(func(m Machine) bool { return m.Turn == InFlight })
		down   = p.where(func(m Machine) bool { return m.Turn != InFlight && m.Service == Down })
		aside  = p.where(func(m Machine) bool { return m.Turn != InFlight && m.Service == SetAside })
		done   = p.where(func(m Machine) bool { return m.Turn == Done })
	)
	places := p.MaxUnavailable - len(down)
	if places <= 0 {
		return 0, unhealthy(down[0], "is down, and its pool's maxUnavailable leaves room for no other")
	}
	room := max(places-len(aside), 1) - len(flying)

	switch started := len(done) + len(flying); {
	case started < p.Canaries:
		room = min(room, p.Canaries-started)
	case started > p.Canaries || started == 0:
	case len(flying) > 0:
		room = 0
	default:
		last := slices.MaxFunc(done, func(a, b Machine) int { return a.HealthySince.Compare(b.HealthySince) })
		if end := last.HealthySince.Add(p.Soak); p.Soak > 0 && end.After(now) {
			return 0, Wait{Reason: Soaking, Until: end, Message: fmt.Sprintf("%s: watches its canaries, %s, until %s.", p.ID, Describe(names(done)), end.UTC().Format(time.RFC3339))}
		}
	}
	return room, p.atPace()
}

// failureDomain returns the one in which machines may start: that of those in flight or, of those with a candidate,
// first one that is under way.
func (p Pool) failureDomain(candidates []Machine) string {
	underWay := map[string]bool{}
	for _, m := range p.Machines {
		if m.Turn == InFlight {
			return m.FailureDomain
		}
		underWay[m.FailureDomain] = underWay[m.FailureDomain] || m.Turn == Done
	}
	if len(candidates) == 0 {
		return ""
	}
	return slices.MinFunc(candidates, func(a, b Machine) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(order(underWay[a.FailureDomain]), order(underWay[b.FailureDomain])), cmp.Compare(a.FailureDomain, b.FailureDomain))
	}).FailureDomain
}

func rank(m Machine) int { return order(m.Begun) }

func order(first bool) int {
	if first {
		return 0
	}
	return 1
}

func (p Pool) atPace() Wait {
	return Wait{Reason: AtPace, Message: p.ID + ": goes on once a machine in flight has finished."}
}

func unhealthy(m Machine, how string) Wait {
	return Wait{Reason: NodeUnhealthy, Message: fmt.Sprintf("Machine/%s: %s. The upgrade goes on once the node is healthy.", m.Name, how)}
}

func (p Pool) where(matches func(Machine) bool) (found []Machine) {
	for _, m := range p.Machines {
		if matches(m) {
			found = append(found, m)
		}
	}
	return found
}

func names(machines []Machine) []string {
	all := make([]string, len(machines))
	for i, m := range machines {
		all[i] = m.Name
	}
	return all
}

// Describe names one or more Machines in a message.
func Describe(machines []string) string {
	if len(machines) == 1 {
		return "Machine/" + machines[0]
	}
	return fmt.Sprintf("Machine/%s and %d more", machines[0], len(machines)-1)
}
