package plan

import (
	"slices"
	"strings"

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

	// Due is true if the pool has something else to be given at the target, which likewise takes a hop.
	Due bool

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

	// Due is true if the machine needs a turn at the target even if it runs that already.
	Due bool

	// First is true for a machine that is out of order until it has had its turn.
	First bool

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

// versions returns all that the pool is known to run or declare.
func (p Pool) versions() []version.Version {
	versions := []version.Version{p.Declared}
	for _, machine := range p.Machines {
		for _, v := range machine.versions() {
			if !slices.ContainsFunc(versions, v.Equal) {
				versions = append(versions, v)
			}
		}
	}
	return slices.DeleteFunc(versions, version.Version.IsZero)
}

// versions returns all that the machine is known to run or declare.
func (m Machine) versions() []version.Version {
	if m.Declared.IsZero() {
		return m.Running
	}
	return append([]version.Version{m.Declared}, m.Running...)
}

// present returns what the machine runs or, if that is not known, declares.
func (m Machine) present() []version.Version {
	if len(m.Running) > 0 {
		return m.Running
	}
	return m.versions()
}

// Named reports whether the pool has that name, which may come with its kind.
func (p Pool) Named(name string) bool {
	return p.ID == name || strings.HasSuffix(p.ID, "/"+name)
}

// oldest is zero of none.
func oldest(versions []version.Version) version.Version {
	if len(versions) == 0 {
		return version.Version{}
	}
	return slices.MinFunc(versions, version.Version.Compare)
}

// newest is zero of none.
func newest(versions []version.Version) version.Version {
	if len(versions) == 0 {
		return version.Version{}
	}
	return slices.MaxFunc(versions, version.Version.Compare)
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
