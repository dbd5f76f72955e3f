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
	ascending := []string{"v1.9.0", "v1.34.0-rc.1", "v1.34.0", "v1.34.9", "v1.34.10", "v2.0.0"}
	for i := 1; i < len(ascending); i++ {
		if older, newer := version.MustParse(ascending[i-1]), version.MustParse(ascending[i]); older.Compare(newer) >= 0 {
			t.Errorf("%s is not older than %s", older, newer)
		}
	}
}

func TestBuildsOfOneVersionAreNeitherOlderNorEqual(t *testing.T) {
	a, b := version.MustParse("v1.34.3+a"), version.MustParse("v1.34.3+b")
	if a.Compare(b) != 0 || a.Equal(b) {
		t.Errorf("Compare = %d and Equal = %t, want 0 and false", a.Compare(b), a.Equal(b))
	}
}
