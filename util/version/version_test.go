package version_test

import (
	"strings"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestVersionsAreReadAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"v1.34.3":            "v1.34.3",
		"1.34.3":             "v1.34.3",
		"V1.34.3":            "v1.34.3",
		" \tv1.34.3\r\n":     "v1.34.3",
		"\u00a01.34.3":       "v1.34.3",
		"v1.29.4-eks-1-29-4": "v1.29.4-eks-1-29-4",
		"v1.34.3+vendor.1":   "v1.34.3+vendor.1",
	} {
		if got, err := version.Parse(typed); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", typed, got, err, want)
		}
	}
}

func TestNonsenseIsRefusedWithAnExample(t *testing.T) {
	for _, typed := range []string{
		"", "v", "latest", "1", "1.34", "1.34.x", "1.34.3.1", "vv1.34.3", "v1.034.3", "v0.1.0", "v 1.34.3",
		"v1.34.3; reboot", "v1.34.3/../..", "v1.34.3-$(id)", "v1.34.99999999999999999999",
	} {
		if got, err := version.Parse(typed); err == nil || !strings.Contains(err.Error(), "such as v1.34.3") {
			t.Errorf("Parse(%q) = %v, %v; want an error with an example", typed, got, err)
		}
	}
}

func TestVersionsCompareByNumber(t *testing.T) {
	ascending := []string{"v1.9.0", "v1.34.0-rc.1", "v1.34.0", "v1.34.9", "v1.34.10", "v1.35.1-eks-1-35-9", "v1.35.1-eks-1-35-10", "v1.35.2+rke2r9", "v1.35.2+rke2r10", "v2.0.0"}
	for i := 1; i < len(ascending); i++ {
		if older, newer := version.MustParse(ascending[i-1]), version.MustParse(ascending[i]); older.Compare(newer) >= 0 {
			t.Errorf("%s is not older than %s", older, newer)
		}
	}
}

func TestUnrelatedBuildsOfOneReleaseAreNeitherOlderNorEqual(t *testing.T) {
	for _, pair := range [][2]string{
		{"v1.34.3+a", "v1.34.3+b"}, {"v1.34.3", "v1.34.3-eks-1-34-4"}, {"v1.34.3+9ab1", "v1.34.3+1ab9"}, {"v1.34.3-eks-9ab1", "v1.34.3-eks-1ab9"},
	} {
		if a, b := version.MustParse(pair[0]), version.MustParse(pair[1]); a.Compare(b) != 0 || a.Equal(b) {
			t.Errorf("%s and %s: Compare = %d and Equal = %t, want 0 and false", a, b, a.Compare(b), a.Equal(b))
		}
	}
}

func TestABuildSuffixCountsOnlyIfAskedFor(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"v1.34.3+vendor.1", "v1.34.3"}:          true,
		{"v1.34.3+vendor.1", "v1.34.3+vendor.1"}: true,
		{"v1.34.3+vendor.1", "v1.34.3+vendor.2"}: false,
		{"v1.34.3", "v1.34.3+vendor.1"}:          false,
		{"v1.34.3-eks-1", "v1.34.3"}:             false,
	} {
		if got := version.MustParse(pair[0]).Satisfies(version.MustParse(pair[1])); got != want {
			t.Errorf("%s satisfies %s: %t, want %t", pair[0], pair[1], got, want)
		}
	}
}

func TestAMinorIsToldFromAVersion(t *testing.T) {
	for typed, want := range map[string]bool{"1.34": true, " v1.34 ": true, "1.34.3": false, "1.34.3-rc": false, "1.34.3+a": false, "1": false, "1.x": false} {
		if v, got := version.ParseMinor(typed); got != want || (got && v.Minor() != 34) {
			t.Errorf("ParseMinor(%q) = %s, %t", typed, v, got)
		}
	}
}
