// Package plan works out how a cluster gets to a version. It is pure: the same observation always gives the
// same plan, and planning again half-way gives the rest of that plan.
package plan

import (
	"cmp"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Hop is one pool going from one version to the next.
type Hop struct {
	Pool string
	Role Role

	// From is the oldest version that the pool runs or declares.
	From, To version.Version

	// Machines are those left to upgrade, in order. With none, only the hand-back is left.
	Machines []string

	// Drains is how many of them change their minor, and so are drained.
	Drains int
}

// Plan is what is left to do.
type Plan struct {
	// Hops are carried out one after another. How many of their machines go at once is not the plan's concern.
	Hops []Hop

	Findings []Finding
}

// New plans the way to a target for which the control plane needs no stop.
func New(pools []Pool, target version.Version) Plan { return Request{Target: target}.Plan(pools) }

// Request is a target, and what may be done to reach it.
type Request struct {
	Target version.Version

	// Via are the control plane's stops before the target, in any order, and one for each minor that MissingStops
	// names. Those that it has passed are ignored.
	Via []version.Version

	// Pools limits the request to the pools with these names or IDs, if there are any.
	Pools []string

	// Skip names the workers that keep their version.
	Skip []string

	// EveryMinor has workers catch up before each of the control plane's minors, not only at the skew limit.
	EveryMinor bool

	// Lockstep has them catch up before each of its hops, to a patch too, as Cluster API demands of a topology.
	Lockstep bool

	// AllowDowngrade lets the target be an earlier patch of a minor that machines run.
	AllowDowngrade bool

	// KeepsVersions refuses to change a version. The pools that it selects must have the target, and the others do not matter.
	KeepsVersions bool

	// DeclareBefore has worker pools declare each version as soon as the control plane does.
	DeclareBefore bool
}

// Plan plans the way to the target. If there is none, the plan has findings that say why and no hops.
//
// The control plane goes from stop to stop. Workers stay behind for as long as they may, and then go straight to
// the control plane's version, which is the only one at which kubeadm can upgrade them.
func (r Request) Plan(pools []Pool) Plan {
	c := r.divide(pools)
	plan := Plan{Findings: r.check(c, pools)}
	if slices.ContainsFunc(plan.Findings, Finding.Blocks) {
		return Plan{Findings: slices.DeleteFunc(plan.Findings, func(f Finding) bool { return !f.Blocks() })}
	}

	if c.upgradesControlPlane {
		for _, stop := range r.stops(c.controlPlane) {
			// An open hop of the control plane goes before all else.
			if versions := c.controlPlane.versions(); oldest(versions).SameMinor(newest(versions)) {
				for i := range c.workers {
					r.catchUp(&plan, &c.workers[i], oldest(versions), stop)
				}
			}
			if !plan.finish(&c.controlPlane, stop, stop.Equal(r.Target)) || !r.DeclareBefore || stop.Equal(r.Target) {
				continue
			}
			for i := range c.workers {
				c.workers[i].declare(stop)
			}
		}
	}
	for i := range c.workers {
		plan.finish(&c.workers[i], r.Target, true)
	}
	return plan
}

// catchUp adds a hop to the control plane's version for those of a pool's machines that cannot wait until it has
// reached the stop.
func (r Request) catchUp(p *Plan, pool *Pool, to, stop version.Version) {
	if to.Compare(stop) >= 0 || (to.SameMinor(stop) && !r.Lockstep) {
		return
	}
	behind := func(v version.Version) bool { return !v.IsZero() && v.Compare(to) < 0 }
	tooOld := func(v version.Version) bool {
		return behind(v) && (r.Lockstep || (v.Minor() < to.Minor() && (r.EveryMinor || !WithinSkew(v, stop))))
	}
	lags := func(m Machine) bool {
		// A machine that has failed on its way here may show nothing else of the hop.
		return slices.ContainsFunc(m.present(), tooOld) || (m.Unfinished && slices.ContainsFunc(m.Running, to.Equal))
	}
	// What is declared drains no machine. Beside one that has arrived, it shows that the hand-back is left.
	awaitsHandBack := func(m Machine) bool { return m.Runs(to) && (behind(m.Declared) || tooOld(pool.Declared)) }
	holdsUpTopology := r.Lockstep && len(pool.Machines) > 0 && behind(pool.Declared)
	if slices.ContainsFunc(pool.Machines, lags) || slices.ContainsFunc(pool.Machines, awaitsHandBack) || holdsUpTopology {
		p.add(pool, to, false, lags)
	}
}

// finish adds the hop that takes all of a pool to a version, and reports whether it needs one.
func (p *Plan) finish(pool *Pool, to version.Version, isTarget bool) bool {
	needed := (isTarget && (pool.SwapsTemplate || pool.Due)) || !allEqual(pool.versions(), to) ||
		slices.ContainsFunc(pool.Machines, func(m Machine) bool { return !m.Runs(to) || (isTarget && m.Due) })
	if needed {
		p.add(pool, to, isTarget, func(Machine) bool { return true })
	}
	return needed
}

// add adds a hop, and leaves the pool as it will be after that.
func (p *Plan) add(pool *Pool, to version.Version, isTarget bool, takesPart func(Machine) bool) {
	hop := Hop{Pool: pool.ID, Role: pool.Role, From: oldest(pool.versions()), To: to}

	// A half-upgraded machine goes first, so that there is never a second one.
	slices.SortFunc(pool.Machines, func(a, b Machine) int {
		return cmp.Or(
			trueFirst(a.First, b.First), trueFirst(a.Touched(to) && !a.Runs(to), b.Touched(to) && !b.Runs(to)),
			trueFirst(b.Last, a.Last), trueFirst(b.LeadsEtcd, a.LeadsEtcd), cmp.Compare(a.Name, b.Name))
	})
	after := []version.Version{to}
	for i, machine := range pool.Machines {
		if !takesPart(machine) && !machine.Runs(to) {
			continue
		}
		if !machine.Runs(to) || (isTarget && machine.Due) {
			hop.Machines = append(hop.Machines, machine.Name)
			if slices.ContainsFunc(machine.present(), func(v version.Version) bool { return !v.SameMinor(to) }) {
				hop.Drains++
			}
		}
		machine.Running, machine.Unfinished = after, false
		if !machine.Declared.IsZero() {
			machine.Declared = to
		}
		pool.Machines[i] = machine
	}
	pool.declare(to)
	p.Hops = append(p.Hops, hop)
}

// declare is a hand-back's effect on the pool's template.
func (p *Pool) declare(v version.Version) {
	if !p.Declared.IsZero() && p.Declared.Compare(v) <= 0 {
		p.Declared = v
	}
}
