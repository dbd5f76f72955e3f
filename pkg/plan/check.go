package plan

import (
	"fmt"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// LeftBehindCheck warns of each machine or pool that a request's Skip or Pools keeps from its target.
const LeftBehindCheck = "LeftBehind"

// check finds what leaves the request without a plan, and what to know of the one that it has.
func (r Request) check(c cluster, pools []Pool) []Finding {
	var found findings
	r.checkNames(&found, c, pools)
	if r.KeepsVersions {
		r.checkKept(&found, c)
		return found
	}
	if c.upgradesControlPlane && r.checkDirection(&found, c.controlPlane) {
		r.checkStops(&found, c.controlPlane, pools)
	}
	for _, pool := range c.workers {
		r.checkDirection(&found, pool)
		if !r.DeclareBefore {
			r.checkFrozen(&found, c, pool)
		}
	}
	r.checkLeftBehind(&found, c)
	return found
}

func (r Request) checkNames(found *findings, c cluster, pools []Pool) {
	for _, name := range r.Pools {
		if !slices.ContainsFunc(pools, func(p Pool) bool { return p.Named(name) }) {
			found.add(Error, "UnknownPool", "Pool/"+name, "is no KubeadmControlPlane, MachineDeployment or lone MachineSet of the Cluster. Correct the request's pools.")
		}
	}
	roles := map[string]Role{}
	for _, pool := range pools {
		for _, machine := range pool.Machines {
			roles[machine.Name] = pool.Role
		}
	}
	for _, name := range r.Skip {
		switch roles[name] {
		case Worker:
		case ControlPlane:
			found.add(Error, "InvalidSkip", "Machine/"+name, "cannot be skipped, since %s would replace it. Take it out of the request's skip, and repair or delete it.", c.controlPlane.ID)
		default:
			found.add(Error, "InvalidSkip", "Machine/"+name, "is no Machine of the Cluster. Correct the request's skip.")
		}
	}
}

// checkKept finds the selected pools that are not at the target throughout.
func (r Request) checkKept(found *findings, c cluster) {
	selected := c.workers
	if c.upgradesControlPlane {
		selected = append([]Pool{c.controlPlane}, selected...)
	}
	for _, pool := range selected {
		versions := pool.versions()
		if i := slices.IndexFunc(versions, func(v version.Version) bool { return !v.Equal(r.Target) }); i >= 0 {
			found.add(Error, "VersionDiffers", pool.ID, "runs or declares %s, and this request for %s changes no version. Request the version that it has, or upgrade it first.", versions[i], r.Target)
		} else if i := slices.IndexFunc(pool.Machines, func(m Machine) bool { return !m.Runs(r.Target) }); i >= 0 {
			found.add(Wait, "NodeUnhealthy", "Machine/"+pool.Machines[i].Name, "is not known to run %s. The upgrade goes on once it does, or has been deleted.", r.Target)
		}
	}
}

// checkDirection reports whether the target lies ahead of the pool, or is an earlier patch that was asked for.
func (r Request) checkDirection(found *findings, pool Pool) bool {
	target, versions := r.Target, pool.versions()
	from, reached := oldest(versions), newest(versions)
	// Two builds of a vendor's may differ in age while both tie with the plain release.
	if i := slices.IndexFunc(versions, func(v version.Version) bool { return v.Compare(target) > 0 }); i >= 0 && reached.Compare(target) <= 0 {
		reached = versions[i]
	}

	switch {
	case len(versions) == 0:
		return true
	case reached.Compare(target) > 0 && reached.SameMinor(target) && !r.AllowDowngrade:
		found.add(Error, "Downgrade", pool.ID,
			"is at %s, so %s would be a downgrade. Request %[1]s or later, or set spec.allowDowngrade of the ClusterUpgrade to go back to that patch.", reached, target)
	case reached.Compare(target) > 0 && !reached.SameMinor(target):
		found.add(Error, "Downgrade", pool.ID, "is at %s, so %s would be a downgrade, which is not supported. Request %[1]s or later.", reached, target)
	case from.Major() != target.Major() && len(pool.Machines) > 0:
		found.add(Error, "VersionSkew", pool.ID, "is at %s, and %s is of another major version. Request a v%d release.", from, target, from.Major())
	default:
		return true
	}
	return false
}

func (r Request) checkStops(found *findings, controlPlane Pool, pools []Pool) {
	id, versions := controlPlane.ID, controlPlane.versions()
	from, reached := oldest(versions), newest(versions)
	switch {
	case len(versions) == 0:
		return
	case from.Minor()+maxMinors < r.Target.Minor():
		found.add(Error, "TooManyMinors", id, "is at %s, and one request takes it at most %d minors further. Request a v%d.%d release first.",
			from, maxMinors, from.Major(), from.Minor()+maxMinors)
		return
	case from.Minor()+1 < reached.Minor():
		found.add(Error, "VersionSkew", id, "runs or declares both %s and %s, which are more than a minor apart. Bring its machines and its spec within one minor by hand.", from, reached)
		return
	}

	for i, stop := range r.Via {
		switch {
		case stop.Major() != r.Target.Major() || stop.Minor() >= r.Target.Minor():
			found.add(Error, "InvalidPath", id, "cannot go via %s, which is not of a minor before %s. Correct the request's via.", stop, r.Target)
		case slices.ContainsFunc(r.Via[:i], stop.SameMinor):
			found.add(Error, "InvalidPath", id, "cannot go via two releases of v%d.%d. Take one out of the request's via.", stop.Major(), stop.Minor())
		case stop.Compare(from) > 0 && stop.Compare(reached) < 0:
			found.add(Error, "InvalidPath", id, "is partly at %s, so going via %s would be a downgrade. Put %[1]s in the request's via instead.", reached, stop)
		}
	}
	for _, minor := range r.MissingStops(pools) {
		found.add(Error, "VersionSkew", id, "is at %s, so %s would skip a minor version. Name a v%d.%d release in the request's via.", from, r.Target, minor.Major(), minor.Minor())
	}
}

// checkLeftBehind judges what the request leaves out.
func (r Request) checkLeftBehind(found *findings, c cluster) {
	if !c.upgradesControlPlane {
		versions := c.controlPlane.versions()
		if i := slices.IndexFunc(versions, func(v version.Version) bool { return !v.SameMinor(r.Target) }); i >= 0 && len(c.workers) > 0 {
			found.add(Error, "VersionSkew", c.controlPlane.ID,
				"is at %s, and workers can be upgraded only to the control plane's minor. Request a release of that, or add it to the request's pools.", versions[i])
		}
	}
	judge := func(object, field string, present version.Version, more string) {
		switch {
		case present.IsZero() || present.Compare(r.Target) == 0:
		case c.upgradesControlPlane && !WithinSkew(present, r.Target):
			found.add(Error, "VersionSkew", object, "would stay at %s, which is too old for an API server at %s. Change the request's %s so that it is upgraded, delete it, or request an earlier version.",
				present, r.Target, field)
		default:
			found.add(Warning, LeftBehindCheck, object, "stays at %s, because of the request's %s.%s Request %s again to bring it there.", present, field, more, r.Target)
		}
	}
	if !c.upgradesControlPlane {
		judge(c.controlPlane.ID, "pools", oldest(c.controlPlane.versions()), "")
	}
	for _, machine := range c.skipped {
		judge("Machine/"+machine.Name, "skip", oldest(machine.present()), "")
	}
	for _, pool := range c.unselected {
		var present []version.Version
		for _, machine := range pool.Machines {
			present = append(present, machine.present()...)
		}
		frozen := ""
		if !pool.Declared.IsZero() && !pool.Declared.SameMinor(r.Target) {
			frozen = " While it declares an older minor than the control plane, Cluster API lets it neither scale up nor replace a Machine."
		}
		judge(pool.ID, "pools", oldest(present), frozen)
	}
}

// checkFrozen warns of the span in which Cluster API's MachineSet preflight checks keep a pool from growing.
func (r Request) checkFrozen(found *findings, c cluster, pool Pool) {
	if c.upgradesControlPlane && !pool.Declared.IsZero() && !pool.Declared.SameMinor(r.Target) {
		found.add(Warning, "PoolFrozen", pool.ID, "cannot scale up or replace a Machine from the start of the control plane's hop until its own "+
			"hand-back, because Cluster API refuses that while a pool declares an older minor than the control plane. "+
			"If its new machines boot the new version, a policy with workers.declare: Before avoids that.")
	}
}

type findings []Finding

func (f *findings) add(severity Severity, check, object, format string, args ...any) {
	*f = append(*f, Finding{Severity: severity, Check: check, Object: object, Message: fmt.Sprintf(format, args...)})
}
