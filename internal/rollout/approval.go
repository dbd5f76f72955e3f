package rollout

import (
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Approvals are the entries of a ClusterUpgrade's spec.approved.
type Approvals []string

// CoverHop reports whether the whole hop is approved: by its pool, its version, or both.
func (a Approvals) CoverHop(hop plan.Hop) bool {
	return slices.ContainsFunc(a, func(entry string) bool { return namesHop(entry, hop) })
}

// Unknown returns the entries that name none of the Machines, pools and hops.
func (a Approvals) Unknown(pools []plan.Pool, hops []plan.Hop) []string {
	machines := map[string]bool{}
	for _, pool := range pools {
		for _, machine := range pool.Machines {
			machines[machine.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(a), func(entry string) bool {
		return machines[entry] || slices.ContainsFunc(pools, func(pool plan.Pool) bool { return pool.Named(entry) }) ||
			slices.ContainsFunc(hops, func(hop plan.Hop) bool { return namesHop(entry, hop) })
	})
}

func namesHop(entry string, hop plan.Hop) bool {
	pool := plan.Pool{ID: hop.Pool}
	if name, to, both := strings.Cut(entry, "@"); both {
		return pool.Named(name) && namesVersion(to, hop.To)
	}
	return pool.Named(entry) || namesVersion(entry, hop.To)
}

// ApprovingLabel returns the value of a Machine's label that approves the version. A label cannot hold a plus sign.
func ApprovingLabel(v version.Version) string { return strings.ReplaceAll(v.String(), "+", "_") }

// LabelApproves reports whether the value of a Machine's label is one of the versions.
func LabelApproves(value string, versions ...version.Version) bool {
	// A label stays, so a minor alone would approve every later patch.
	named, err := version.Parse(strings.ReplaceAll(value, "_", "+"))
	return err == nil && slices.ContainsFunc(versions, named.Equal)
}

func namesVersion(text string, v version.Version) bool {
	if minor, onlyMinor := version.ParseMinor(text); onlyMinor {
		return minor.SameMinor(v)
	}
	named, err := version.Parse(text)
	return err == nil && named.Equal(v)
}
