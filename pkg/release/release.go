// Package release answers questions about the versions in a ReleaseCatalog.
package release

import (
	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Find returns the catalog's release of that version.
func Find(catalog *inplacev1.ReleaseCatalog, v version.Version) (inplacev1.Release, bool) {
	for _, listed := range catalog.Spec.Releases {
		if string(listed.Version) == v.String() {
			return listed, true
		}
	}
	return inplacev1.Release{}, false
}

// Newest returns the newest version that the catalog lists of a minor. Among builds of which neither is newer,
// the one listed last wins. An alpha, beta or release candidate has to be asked for by name.
func Newest(catalog *inplacev1.ReleaseCatalog, minor version.Version) (newest version.Version, found bool) {
	for _, listed := range catalog.Spec.Releases {
		v, err := version.Parse(string(listed.Version))
		if err == nil && v.SameMinor(minor) && !v.Preview() && (!found || v.Compare(newest) >= 0) {
			newest, found = v, true
		}
	}
	return newest, found
}

// Runs reports whether a program that says it is the running version belongs to the target's release.
func Runs(running, target version.Version, artifacts inplacev1.Artifacts) bool {
	return running.Satisfies(target) || running.String() == string(artifacts.ReportedVersion)
}
