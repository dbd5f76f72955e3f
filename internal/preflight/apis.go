package preflight

import (
	"path"
	"slices"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// ChangesMinor reports whether any of the stops takes the control plane to another minor. Only then can an API go.
func ChangesMinor(s *capi.Snapshot, stops []version.Version) bool {
	return len(newMinors(s, stops)) > 0
}

// RemovedAPIs finds the APIs that have been called, and that one of the stops no longer serves.
func RemovedAPIs(s *capi.Snapshot, use workload.APIUse, stops []version.Version) []plan.Finding {
	const check = string(inplacev1.RemovedAPIsCheck)
	var findings findings
	stops = newMinors(s, stops)
	for _, api := range use.Deprecated {
		removedIn, _ := version.ParseMinor(api.RemovedIn)
		if i := slices.IndexFunc(stops, removedIn.SameMinor); i >= 0 {
			findings.add(plan.Error, check, capi.ID(s.Cluster),
				"has a client that calls %s in %s, which %s removes, so it would fail from %s on. Find it in the audit log by the annotation "+
					"k8s.io/removed-release, and update it. An API server remembers a call until it restarts, so then add %s to the ClusterUpgrade's spec.ignoreChecks.",
				api.Resource, path.Join(api.Group, api.Version), api.RemovedIn, stops[i], check)
		}
	}
	if use.Failure != nil {
		findings.add(plan.Warning, check, capi.ID(s.Cluster),
			"may have clients of removed APIs that were not seen, since the API server on %s could not be asked (%v). Look at apiserver_requested_deprecated_apis in its metrics.",
			strings.Join(use.Unasked, ", "), use.Failure)
	}
	return findings
}
