package plan_test

import (
	"fmt"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// The model is a cluster and the skew policy in plain numbers. It shares no code with the planner that it judges.

// release is v1.<minor>.<patch> as minor*10 + patch, and 0 for none.
type release int

func (r release) minor() int { return int(r) / 10 }

func (r release) String() string { return fmt.Sprintf("v1.%d.%d", r/10, r%10) }

// parsed saves most of the model's time.
var parsed = map[release]version.Version{}

func (r release) version() version.Version {
	if r == 0 {
		return version.Version{}
	}
	if _, known := parsed[r]; !known {
		parsed[r] = v(r.String())
	}
	return parsed[r]
}

func releaseOf(version version.Version) release {
	var minor, patch int
	_, _ = fmt.Sscanf(version.String(), "v1.%d.%d", &minor, &patch)
	return release(minor*10 + patch)
}

type node struct {
	name     string
	declared release

	// runs has the kubelet last and, on the control plane, the API server first. They are upgraded in that order.
	runs []release

	unfinished, last, leadsEtcd bool

	// upgrades counts those that were carried out.
	upgrades int
}

func (n *node) kubelet() release { return n.runs[len(n.runs)-1] }

func (n *node) at(r release) bool {
	return !n.unfinished && slices.Min(n.runs) == r && slices.Max(n.runs) == r
}

type group struct {
	id       string
	declared release
	nodes    []*node
}

// world has the control plane as its first group.
type world struct {
	groups  []*group
	request plan.Request
}

func (w *world) String() string {
	text := fmt.Sprintf("%+v\n", w.request)
	for _, g := range w.groups {
		text += fmt.Sprintf("%s declares %s\n", g.id, g.declared.version())
		for _, n := range g.nodes {
			text += fmt.Sprintf("  %s declares %s, runs %s, unfinished: %t\n", n.name, n.declared.version(), n.runs, n.unfinished)
		}
	}
	return text
}

func (w *world) observe() (pools []plan.Pool) {
	for i, g := range w.groups {
		pool := plan.Pool{ID: g.id, Role: plan.Worker, Declared: g.declared.version()}
		if i == 0 {
			pool.Role = plan.ControlPlane
		}
		for _, n := range g.nodes {
			m := plan.Machine{Name: n.name, Declared: n.declared.version(), Unfinished: n.unfinished, Last: n.last, LeadsEtcd: n.leadsEtcd}
			for _, r := range n.runs {
				m.Running = append(m.Running, r.version())
			}
			pool.Machines = append(pool.Machines, m)
		}
		pools = append(pools, pool)
	}
	return pools
}

func (w *world) selected(g *group) bool {
	return len(w.request.Pools) == 0 || slices.Contains(w.request.Pools, g.id)
}

func (w *world) takesPart(g *group, n *node) bool {
	return w.selected(g) && !slices.Contains(w.request.Skip, n.name)
}

func (w *world) apiServers() (oldest, newest release) {
	var all []release
	for _, n := range w.groups[0].nodes {
		all = append(all, n.runs[0])
	}
	return slices.Min(all), slices.Max(all)
}

// mayLag is how many minors https://kubernetes.io/releases/version-skew-policy lets a kubelet be behind.
func mayLag(kubeletMinor int) int {
	if kubeletMinor >= 25 {
		return 3
	}
	return 2
}

// breach returns how the cluster breaks the skew policy, or "".
func (w *world) breach() string {
	oldest, newest := w.apiServers()
	if newest.minor()-oldest.minor() > 1 {
		return fmt.Sprintf("API servers run %s and %s", oldest, newest)
	}
	// kubeadm has what runs on a control-plane node talk to that node's API server.
	for _, n := range w.groups[0].nodes {
		for _, r := range n.runs {
			if behind := n.runs[0].minor() - r.minor(); behind < 0 || behind > 1 {
				return fmt.Sprintf("%s runs %s", n.name, n.runs)
			}
		}
	}
	for _, g := range w.groups[1:] {
		for _, n := range g.nodes {
			if minor := n.kubelet().minor(); minor > oldest.minor() || minor+mayLag(minor) < newest.minor() {
				return fmt.Sprintf("%s runs %s under API servers from %s to %s", n.name, n.kubelet(), oldest, newest)
			}
		}
	}
	return ""
}

// fewestUpgrades searches all the ways in which a worker can get to the target while the control plane goes from a
// version through the stops. It can be upgraded unless a hop to the next minor is open, to what the control plane then runs.
func (w *world) fewestUpgrades(worker, controlPlane release, open bool, stops []release) int {
	const impossible = 1000
	if len(stops) == 0 {
		if worker == releaseOf(w.request.Target) {
			return 0
		}
		return 1
	}
	next, fewest := stops[0], impossible
	mayStay := worker.minor()+mayLag(worker.minor()) >= next.minor()
	switch {
	case open:
	case w.request.Lockstep:
		mayStay = mayStay && worker >= controlPlane
	case w.request.EveryMinor && next.minor() > controlPlane.minor():
		mayStay = mayStay && worker.minor() == controlPlane.minor()
	}
	if mayStay {
		fewest = w.fewestUpgrades(worker, next, false, stops[1:])
	}
	if !open && worker < controlPlane {
		fewest = min(fewest, 1+w.fewestUpgrades(controlPlane, next, false, stops[1:]))
	}
	return fewest
}

// record writes what a node runs into its Machine, and reports whether that changes anything.
func (n *node) record(to release) bool {
	changes := n.declared != 0 && n.declared < to && n.at(to)
	if changes {
		n.declared = to
	}
	return changes
}

func (g *group) declare(to release) bool {
	changes := g.declared != 0 && g.declared < to
	if changes {
		g.declared = to
	}
	return changes
}

// handBack reports whether it has changed anything.
func (w *world) handBack(g *group, to release) bool {
	changes := g.declare(to)
	for _, n := range g.nodes {
		changes = n.record(to) || changes
	}
	return changes
}
