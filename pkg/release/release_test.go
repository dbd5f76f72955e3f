package release_test

import (
	"testing"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestAMinorMeansItsNewestListedPatch(t *testing.T) {
	catalog := &inplacev1.ReleaseCatalog{}
	for _, listed := range []inplacev1.FullVersion{"v1.34.9", "v1.34.10", "v1.34.2", "v1.34.11-rc.0", "v1.29.4-eks-1-29-10", "v1.29.4-eks-1-29-9", "v1.35.0-beta.1"} {
		catalog.Spec.Releases = append(catalog.Spec.Releases, inplacev1.Release{Version: listed})
	}
	for minor, want := range map[string]string{"v1.34.0": "v1.34.10", "v1.29.0": "v1.29.4-eks-1-29-10", "v1.35.0": "unknown", "v1.3.0": "unknown"} {
		if got, found := release.Newest(catalog, version.MustParse(minor)); got.String() != want || found == got.IsZero() {
			t.Errorf("the newest of %s is %s (found: %t), want %s", minor, got, found, want)
		}
	}
}

func TestAVendorsBuildIsKnownByWhatItReports(t *testing.T) {
	target, artifacts := version.MustParse("v1.29.4-eks-1-29-4"), inplacev1.Artifacts{ReportedVersion: "v1.29.4-eks-036c24b"}
	for running, want := range map[string]bool{"v1.29.4-eks-1-29-4": true, "v1.29.4-eks-036c24b": true, "v1.29.4-eks-1-29-3": false, "v1.29.4": false} {
		if got := release.Runs(version.MustParse(running), target, artifacts); got != want {
			t.Errorf("%s is taken for %s: %t, want %t", running, target, got, want)
		}
	}
}
