package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// maxMinors is how far one request may take a control plane.
const maxMinors = 10

// WithinSkew reports whether Kubernetes' skew policy lets a kubelet be that far behind an API server.
// https://kubernetes.io/releases/version-skew-policy/#kubelet
func WithinSkew(kubelet, apiServer version.Version) bool {
	if kubelet.Minor() < 25 {
		return kubelet.Minor()+2 >= apiServer.Minor()
	}
	return kubelet.Minor()+3 >= apiServer.Minor()
}

// cluster is a copy of the pools, divided by what a request does with them.
type cluster struct {
	controlPlane         Pool
	upgradesControlPlane bool

	// workers are the pools that are upgraded, without their skipped machines.
	workers []Pool

	// unselected are the other pools, and skipped has the skipped machines of the former.
	unselected []Pool
	skipped    []Machine
}

func (r Request) divide(pools []Pool) cluster {
	skip := map[string]bool{}
	for _, name := range r.Skip {
		skip[name] = true
	}
	c := cluster{upgradesControlPlane: len(r.Pools) == 0}
	for _, pool := range slices.SortedFunc(slices.Values(pools), func(a, b Pool) int { return cmp.Compare(a.ID, b.ID) }) {
		pool.Machines = slices.Clone(pool.Machines)
		switch {
		case pool.Role == ControlPlane:
			c.controlPlane, c.upgradesControlPlane = pool, r.Selects(pool)
		case !r.Selects(pool):
			c.unselected = append(c.unselected, pool)
		default:
			pool.Machines = slices.DeleteFunc(pool.Machines, func(m Machine) bool {
				if skip[m.Name] {
					c.skipped = append(c.skipped, m)
				}
				return skip[m.Name]
			})
			c.workers = append(c.workers, pool)
		}
	}
	return c
}

// Selects reports whether the request is for that pool.
func (r Request) Selects(pool Pool) bool {
	return len(r.Pools) == 0 || slices.ContainsFunc(r.Pools, pool.Named)
}

// MissingStops returns the minors, each as its first release, for which Via has yet to be given a version.
func (r Request) MissingStops(pools []Pool) []version.Version {
	c := r.divide(pools)
	from := oldest(c.controlPlane.versions())
	if !c.upgradesControlPlane || from.IsZero() || from.Major() != r.Target.Major() || from.Minor()+maxMinors < r.Target.Minor() {
		return nil
	}
	var missing []version.Version
	stops := r.stops(c.controlPlane)
	for n := from.Minor() + 1; n < r.Target.Minor(); n++ {
		if minor := version.MustParse(fmt.Sprintf("v%d.%d.0", from.Major(), n)); !slices.ContainsFunc(stops, minor.SameMinor) {
			missing = append(missing, minor)
		}
	}
	return missing
}

// stops returns the versions that the control plane has ahead of it, in order, with the target last.
func (r Request) stops(controlPlane Pool) []version.Version {
	versions := controlPlane.versions()
	from, reached := oldest(versions), newest(versions)
	stops := slices.DeleteFunc(slices.Clone(r.Via), func(stop version.Version) bool { return stop.Compare(from) <= 0 })
	// An open hop is finished at the version at which it was begun.
	if !reached.SameMinor(from) && !reached.SameMinor(r.Target) && !slices.ContainsFunc(stops, reached.SameMinor) {
		stops = append(stops, reached)
	}
	slices.SortFunc(stops, version.Version.Compare)
	return append(stops, r.Target)
}
