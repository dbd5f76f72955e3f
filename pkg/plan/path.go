package plan

import (
	"fmt"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// checkPath finds the pools for which the target is neither a later patch nor the next minor, nor an earlier
// patch that was asked for.
func (r Request) checkPath(pools []Pool) []Finding {
	target := r.Target
	var findings []Finding
	for _, pool := range pools {
		versions := pool.versions()
		if len(versions) == 0 {
			continue
		}
		oldest := slices.MinFunc(versions, version.Version.Compare)
		newest := slices.MaxFunc(versions, version.Version.Compare)
		// Two builds of a vendor's may differ in age while both tie with the plain release.
		if i := slices.IndexFunc(versions, func(v version.Version) bool { return v.Compare(target) > 0 }); i >= 0 && newest.Compare(target) <= 0 {
			newest = versions[i]
		}

		switch {
		case newest.Compare(target) > 0 && newest.SameMinor(target) && !r.AllowDowngrade:
			findings = append(findings, Finding{
				Severity: Error, Check: "Downgrade", Object: pool.ID,
				Message: fmt.Sprintf("is at %s, so %s would be a downgrade. Request %s or later, or set spec.allowDowngrade of the ClusterUpgrade to go back to that patch.",
					newest, target, newest),
			})
		case newest.Compare(target) > 0 && !newest.SameMinor(target):
			findings = append(findings, Finding{
				Severity: Error, Check: "Downgrade", Object: pool.ID,
				Message: fmt.Sprintf("is at %s, so %s would be a downgrade, which is not supported. Request %s or later.",
					newest, target, newest),
			})
		case len(pool.Machines) == 0:
			// Only a template changes, and that may skip minors.
		case oldest.Minor()+1 == newest.Minor() && newest.Minor() < target.Minor():
			findings = append(findings, Finding{
				Severity: Error, Check: "VersionSkew", Object: pool.ID,
				Message: fmt.Sprintf("is half-way from %s to %s, so %s would skip a minor version. Request %[2]s first, to finish that hop.", oldest, newest, target),
			})
		case oldest.Major() != target.Major() || oldest.Minor()+1 < target.Minor():
			findings = append(findings, Finding{
				Severity: Error, Check: "VersionSkew", Object: pool.ID,
				Message: fmt.Sprintf("is at %s, so %s would skip a minor version. Request a v%d.%d release first.",
					oldest, target, oldest.Major(), oldest.Minor()+1),
			})
		}
	}
	return findings
}

// checkFrozen warns of the span in which Cluster API's MachineSet preflight checks keep a pool from growing.
func checkFrozen(pool Pool, target version.Version) []Finding {
	if pool.Role == ControlPlane || pool.Declared.IsZero() || pool.Declared.SameMinor(target) {
		return nil
	}
	return []Finding{{
		Severity: Warning, Check: "PoolFrozen", Object: pool.ID,
		Message: "cannot scale up or replace a Machine from the start of the control plane's hop until its own " +
			"hand-back, because Cluster API refuses that while a pool declares an older minor than the control plane. " +
			"If its new machines boot the new version, a policy with workers.declare: Before avoids that.",
	}}
}
