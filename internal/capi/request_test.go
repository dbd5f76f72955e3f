package capi

import (
	"strings"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// A ClusterUpgrade holds the canonical form. If that changed when read again, it would not know its own request.
func TestCanonicalFormsAreStable(t *testing.T) {
	for typed, want := range map[string]string{" 1.34.3\n": "v1.34.3", "1.34 ": "v1.34", "banana ": "banana "} {
		if got := Canonical(typed); got != want || Canonical(got) != got {
			t.Errorf("%q became %q and then %q, want %q", typed, got, Canonical(got), want)
		}
	}
	for _, long := range []string{"1.34.3" + strings.Repeat(" ", 130) + "x", "1.34.3-" + strings.Repeat("a", 130), strings.Repeat("é", 100), "x" + strings.Repeat("é", 100)} {
		got := Canonical(long)
		if _, err := version.Parse(got); err == nil || Canonical(got) != got || len(got) > maxRequestLength {
			t.Errorf("%q became %q and then %q", long, got, Canonical(got))
		}
	}
}
