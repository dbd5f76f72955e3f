package plan_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

var seeds = flag.Uint64("plan.seeds", 1000, "how many random clusters to upgrade")

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) patchOf(minor int) release { return release(minor*10 + d.IntN(10)) }

// between includes both ends.
func (d dice) between(low, high release) release { return low + release(d.IntN(int(high-low)+1)) }

// randomWorld returns a cluster within the skew policy, and the stops that its control plane has ahead if it is upgraded.
func randomWorld(seed uint64) (*world, []release) {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	start := d.patchOf(21 + d.IntN(14))
	var stops []release
	minors := d.IntN(1 + d.IntN(11))
	if patch := d.patchOf(start.minor()); patch > start && (minors == 0 || d.oneIn(5)) {
		stops = append(stops, patch)
	}
	for i := range minors {
		stops = append(stops, d.patchOf(start.minor()+1+i))
	}

	target := slices.Max(append(slices.Clone(stops), start))
	w := &world{request: plan.Request{Target: target.version(), EveryMinor: d.oneIn(4), Lockstep: d.oneIn(8), DeclareBefore: d.oneIn(3)}}
	for _, i := range d.Perm(len(stops)) {
		if stops[i] != target {
			w.request.Via = append(w.request.Via, stops[i].version())
		}
	}
	w.groups = []*group{d.controlPlane(start, stops)}
	for _, i := range d.Perm(d.IntN(5)) {
		w.groups = append(w.groups, d.workers(w, fmt.Sprint("pool", i), target))
	}

	limitsPools, skips := d.oneIn(5), d.oneIn(5)
	for i, g := range w.groups {
		if limitsPools && !d.oneIn(3) {
			w.request.Pools = append(w.request.Pools, g.id)
		}
		for _, n := range g.nodes {
			if skips && i > 0 && d.oneIn(4) {
				w.request.Skip = append(w.request.Skip, n.name)
			}
		}
	}
	return w, stops
}

func (d dice) controlPlane(start release, stops []release) *group {
	g := &group{id: "cp", declared: start}
	begun := len(stops) > 0 && d.oneIn(3)
	for i := range 1 + 2*d.IntN(3) {
		n := &node{name: fmt.Sprint("cp-", i), declared: start, runs: slices.Repeat([]release{start}, 4), last: d.oneIn(4), leadsEtcd: d.oneIn(4)}
		if begun && d.oneIn(2) {
			// An upgrade by hand leaves no mark.
			changed := min(d.IntN(7), len(n.runs))
			copy(n.runs, slices.Repeat(stops[:1], changed))
			n.unfinished = d.oneIn(3)
		}
		g.nodes = append(g.nodes, n)
	}
	return g
}

func (d dice) workers(w *world, id string, target release) *group {
	oldest, newest := w.apiServers()
	pick := func() release {
		for {
			if r := d.patchOf(oldest.minor() - d.IntN(4)); r <= target && r.minor()+mayLag(r.minor()) >= newest.minor() {
				return r
			}
		}
	}
	usual, mixed, versionless := pick(), d.oneIn(2), d.oneIn(6)
	g := &group{id: id, declared: usual}
	for i := range d.IntN(5) {
		n := &node{name: fmt.Sprint(id, "-", i), declared: usual, runs: []release{usual}, last: d.oneIn(8), unfinished: d.oneIn(12)}
		if mixed {
			n.runs[0] = pick()
			// It was upgraded by hand, or has booted an old image, or its Machine is right.
			if d.oneIn(2) {
				n.declared = n.runs[0]
			}
		}
		if versionless {
			n.declared = 0
		}
		g.nodes = append(g.nodes, n)
	}
	switch {
	case versionless || d.oneIn(8):
		g.declared = 0
	case d.oneIn(6):
		// A template is never behind the Machines that were made from it, but an empty pool's may be of any age.
		lowest := usual
		if len(g.nodes) == 0 {
			lowest -= 30
		}
		g.declared = d.between(lowest, max(lowest, oldest))
	}
	for _, n := range g.nodes {
		// A Machine gets its version only after its upgrade has succeeded.
		if n.unfinished && g.declared != 0 {
			n.declared = min(n.declared, g.declared)
		}
	}
	return g
}

// impossible reports whether the request leaves out something without which its target breaks the skew policy.
func (w *world) impossible() bool {
	target := releaseOf(w.request.Target)
	controlPlane := w.groups[0]
	for _, g := range w.groups[1:] {
		if !w.selected(controlPlane) && w.selected(g) && controlPlane.declared.minor() != target.minor() {
			return true
		}
		for _, n := range g.nodes {
			if minor := n.kubelet().minor(); w.selected(controlPlane) && !w.takesPart(g, n) && minor+mayLag(minor) < target.minor() {
				return true
			}
		}
	}
	return false
}

// rehearsal carries a plan out as the manager would, and judges every state on the way.
type rehearsal struct {
	*world
	t *testing.T

	// left is the rest of the first plan.
	left []plan.Hop
	// story is the first state and the first plan.
	story string
}

func (r *rehearsal) fail(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s\n\nat the start: %s\nnow: %s", fmt.Sprintf(format, args...), r.story, r.world)
}

func outline(hops []plan.Hop) string {
	var lines []string
	for _, hop := range hops {
		lines = append(lines, fmt.Sprint(hop.Pool, " to ", hop.To, " ", hop.Machines))
	}
	return strings.Join(lines, "\n")
}

func (r *rehearsal) judge() {
	r.t.Helper()
	if breach := r.breach(); breach != "" {
		r.fail("the skew policy is broken: %s", breach)
	}
	if again := r.request.Plan(r.observe()); outline(again.Hops) != outline(r.left) || slices.ContainsFunc(again.Findings, plan.Finding.Blocks) {
		r.fail("planning again gives\n%s\n%v\ninstead of\n%s", outline(again.Hops), again.Findings, outline(r.left))
	}
}

func (r *rehearsal) hop() {
	hop := &r.left[0]
	g, to := r.groups[slices.IndexFunc(r.groups, func(g *group) bool { return g.id == hop.Pool })], releaseOf(hop.To)
	isControlPlane, hasMachines := g == r.groups[0], len(hop.Machines) > 0
	if !r.selected(g) {
		r.fail("%s was left out, and has a hop", g.id)
	}

	var previous *node
	for len(hop.Machines) > 0 {
		n := g.nodes[slices.IndexFunc(g.nodes, func(n *node) bool { return n.name == hop.Machines[0] })]
		if previous != nil && !isControlPlane {
			previous.record(to)
			r.judge()
		}
		r.upgrade(g, n, to)
		previous, hop.Machines = n, hop.Machines[1:]
		if len(hop.Machines) > 0 || r.awaitsHandBack(g, to) {
			r.judge()
		}
	}

	hasReason := to == releaseOf(r.request.Target) || r.request.Lockstep || slices.ContainsFunc(g.nodes, func(n *node) bool { return n.at(to) })
	if changes := r.handBack(g, to); !hasMachines && (!changes || !hasReason) {
		r.fail("the hop of %s to %s is needless", g.id, to)
	}
	if r.left = r.left[1:]; isControlPlane && r.request.DeclareBefore {
		for _, workers := range r.groups[1:] {
			// At the target, that may be all that a pool's own hop had to do.
			if r.selected(workers) && workers.declare(to) && !r.awaitsHandBack(workers, to) {
				r.left = slices.DeleteFunc(r.left, func(h plan.Hop) bool { return h.Pool == workers.id && releaseOf(h.To) == to && len(h.Machines) == 0 })
			}
		}
	}
	r.judge()
}

// awaitsHandBack is false of a pool whose objects already say all that there is to say.
func (w *world) awaitsHandBack(g *group, to release) bool {
	return (g.declared != 0 && g.declared < to) ||
		slices.ContainsFunc(g.nodes, func(n *node) bool { return w.takesPart(g, n) && n.at(to) && n.declared != 0 && n.declared < to })
}

func (r *rehearsal) upgrade(g *group, n *node, to release) {
	oldest, newest := r.apiServers()
	switch isWorker := g != r.groups[0]; {
	case !r.takesPart(g, n):
		r.fail("%s was left out, and is upgraded", n.name)
	case n.at(to) || slices.Max(n.runs) > to:
		r.fail("%s is upgraded to %s, which is no step forward", n.name, to)
	case isWorker && (oldest.minor() != to.minor() || newest.minor() != to.minor()):
		r.fail("kubeadm cannot take %s to %s under API servers from %s to %s", n.name, to, oldest, newest)
	}
	n.unfinished = true
	r.judge()
	for i := range n.runs {
		n.runs[i] = to
		r.judge()
	}
	n.unfinished = false
	n.upgrades++
}

// fewest returns how often each node has to be upgraded, and how often it may be: one that was left unfinished may
// first be repaired at the control plane's present version.
func (w *world) fewest(stops []release) (least, most map[*node]int) {
	least, most = map[*node]int{}, map[*node]int{}
	controlPlane := w.groups[0]
	if !w.selected(controlPlane) {
		stops = nil
	}
	open := false
	for _, n := range controlPlane.nodes {
		least[n] = len(stops)
		if len(stops) > 0 && n.at(stops[0]) {
			least[n]--
		}
		most[n] = least[n]
		open = open || n.runs[0].minor() > controlPlane.declared.minor()
	}
	for _, g := range w.groups[1:] {
		for _, n := range g.nodes {
			if w.takesPart(g, n) {
				least[n] = w.fewestUpgrades(n.kubelet(), controlPlane.declared, open, stops)
				if most[n] = least[n]; n.unfinished {
					most[n]++
				}
			}
		}
	}
	return least, most
}

// Every state on the way obeys the skew policy, no hop is needless, and planning again gives the rest of the plan.
func TestRandomClustersReachTheirTarget(t *testing.T) {
	var refused, workersCaughtUp uint64
	for seed := range *seeds {
		w, stops := randomWorld(seed)
		first := w.request.Plan(w.observe())
		r := &rehearsal{world: w, t: t, left: first.Hops, story: fmt.Sprintf("seed %d: %s%s\n", seed, w, outline(first.Hops))}

		if blocked := slices.ContainsFunc(first.Findings, plan.Finding.Blocks); blocked != w.impossible() || (blocked && len(first.Hops) > 0) {
			r.fail("the findings are %v", first.Findings)
		} else if blocked {
			refused++
			continue
		}
		if slices.ContainsFunc(first.Hops, func(hop plan.Hop) bool { return hop.Role == plan.Worker && !hop.To.Equal(w.request.Target) }) {
			workersCaughtUp++
		}

		least, most := w.fewest(stops)
		for r.judge(); len(r.left) > 0; {
			r.hop()
		}
		target := releaseOf(w.request.Target)
		for _, g := range w.groups {
			if w.selected(g) && w.awaitsHandBack(g, target) {
				r.fail("%s was not handed back", g.id)
			}
			for _, n := range g.nodes {
				if w.takesPart(g, n) && !n.at(target) {
					r.fail("%s has not reached the target", n.name)
				}
				if n.upgrades < least[n] || n.upgrades > most[n] {
					r.fail("%s was upgraded %d times instead of %d", n.name, n.upgrades, least[n])
				}
			}
		}
	}
	if refused < *seeds/50 || refused > *seeds/2 || workersCaughtUp < *seeds/10 {
		t.Errorf("of %d clusters, %d were refused and %d had workers catch up, so they are not varied enough", *seeds, refused, workersCaughtUp)
	}
}
