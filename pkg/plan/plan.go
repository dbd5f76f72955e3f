// Package plan works out how a cluster gets to a version. It is pure: the same observation always gives the
// same plan, and planning again half-way gives the rest of that plan.
package plan

import (
	"cmp"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Role is what a pool's machines do.
type Role string

// The roles.
const (
	ControlPlane Role = "ControlPlane"
	Worker       Role = "Worker"
)

// Pool is a group of machines whose version Cluster API declares in one place.
type Pool struct {
	// ID is the pool as Kind/name.
	ID   string
	Role Role

	// Declared is the version in the pool's template, and zero if there is none.
	Declared version.Version

	// SwapsTemplate is true if the pool has yet to be given another infrastructure template, which takes a hop too.
	SwapsTemplate bool

	Machines []Machine
}

// Machine is one machine as observed.
type Machine struct {
	Name string

	// Declared is the version in the Machine's spec, and zero if there is none.
	Declared version.Version

	// Running has the version of the kubelet and of each control-plane component. It is empty if not known.
	Running []version.Version

	// Unfinished is true if an upgrade of the machine has begun and was not seen to succeed.
	Unfinished bool

	// Last is true for a machine whose restart disturbs the others, such as the holder of a virtual IP.
	Last bool

	// LeadsEtcd puts a machine after all but those that are Last, so that the leadership has to move only once.
	LeadsEtcd bool
}

// Runs reports whether the machine is known to run the version throughout.
func (m Machine) Runs(v version.Version) bool {
	return !m.Unfinished && len(m.Running) > 0 && allEqual(m.Running, v)
}

// Touched reports whether any part of the machine may already be at the version.
func (m Machine) Touched(v version.Version) bool {
	return m.Unfinished || slices.ContainsFunc(m.Running, v.Equal)
}

// Hop is one pool going from one version to the next.
type Hop struct {
	Pool string
	Role Role

	// From is the oldest version that the pool runs or declares.
	From, To version.Version

	// Machines are those left to upgrade, in order. With none, only the hand-back is left.
	Machines []string
}

// Plan is what is left to do.
type Plan struct {
	// Hops are carried out one after another, and their machines one at a time.
	Hops []Hop

	Findings []Finding
}

// New plans the way to the target, which must be a later patch or the next minor for every machine.
// If it is not, the plan has findings that say so and no hops.
func New(pools []Pool, target version.Version) Plan { return Request{Target: target}.Plan(pools) }

// Request is a target, and what may be done to reach it.
type Request struct {
	Target version.Version

	// AllowDowngrade lets the target be an earlier patch of a minor that machines run.
	AllowDowngrade bool

	// DeclareBefore has worker pools declare the target as soon as the control plane does.
	DeclareBefore bool
}

// Plan is like New.
func (r Request) Plan(pools []Pool) Plan {
	target := r.Target
	pools = slices.SortedFunc(slices.Values(pools), func(a, b Pool) int {
		return cmp.Or(trueFirst(a.Role == ControlPlane, b.Role == ControlPlane), cmp.Compare(a.ID, b.ID))
	})
	if findings := r.checkPath(pools); len(findings) > 0 {
		return Plan{Findings: findings}
	}

	var plan Plan
	for _, pool := range pools {
		if hop, needed := newHop(pool, target); needed {
			plan.Hops = append(plan.Hops, hop)
			if !r.DeclareBefore {
				plan.Findings = append(plan.Findings, checkFrozen(pool, target)...)
			}
		}
	}
	return plan
}

func newHop(pool Pool, target version.Version) (hop Hop, needed bool) {
	hop = Hop{Pool: pool.ID, Role: pool.Role, To: target}

	// A half-upgraded machine goes first, so that there is never a second one.
	machines := slices.SortedFunc(slices.Values(pool.Machines), func(a, b Machine) int {
		return cmp.Or(
			trueFirst(a.Touched(target), b.Touched(target)), trueFirst(b.Last, a.Last), trueFirst(b.LeadsEtcd, a.LeadsEtcd), cmp.Compare(a.Name, b.Name))
	})
	for _, machine := range machines {
		if !machine.Runs(target) {
			hop.Machines = append(hop.Machines, machine.Name)
		}
	}

	versions := pool.versions()
	if len(versions) > 0 {
		hop.From = slices.MinFunc(versions, version.Version.Compare)
	}
	return hop, len(hop.Machines) > 0 || pool.SwapsTemplate || !allEqual(versions, target)
}

// versions returns all that the pool is known to run or declare.
func (p Pool) versions() []version.Version {
	versions := []version.Version{p.Declared}
	for _, machine := range p.Machines {
		versions = append(append(versions, machine.Declared), machine.Running...)
	}
	return slices.DeleteFunc(versions, version.Version.IsZero)
}

func allEqual(versions []version.Version, want version.Version) bool {
	return !slices.ContainsFunc(versions, func(v version.Version) bool { return !v.Equal(want) })
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
