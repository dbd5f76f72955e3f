// Package version parses and compares Kubernetes versions.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// Version is a full Kubernetes version such as v1.34.3 or v1.29.4-eks-1-29-4.
// The zero Version stands for "not known".
type Version struct {
	semver semver.Version
}

// maxLength is that of an image's tag, which a version has to fit. It is well within that of a file's name.
const maxLength = 128

// Parse reads a version as people type it: the leading "v" is optional and surrounding space is ignored.
// What it accepts is safe to use as a path element or a command's argument.
func Parse(text string) (Version, error) {
	trimmed := strings.TrimSpace(text)
	if strings.HasPrefix(trimmed, "v") || strings.HasPrefix(trimmed, "V") {
		trimmed = trimmed[1:]
	}
	parsed, err := semver.Parse(trimmed)
	if err != nil || parsed.Major == 0 || len("v"+trimmed) > maxLength {
		return Version{}, fmt.Errorf("%q is not a full Kubernetes version such as v1.34.3", text)
	}
	return Version{parsed}, nil
}

// ParseMinor reads a minor without a patch, such as 1.34, and returns its first release.
func ParseMinor(text string) (Version, bool) {
	v, err := Parse(strings.TrimSpace(text) + ".0")
	return v, err == nil && len(v.semver.Pre) == 0 && len(v.semver.Build) == 0
}

// MustParse is Parse for constants. It panics on an error.
func MustParse(text string) Version {
	v, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return v
}

// String returns the canonical form, with a leading "v".
func (v Version) String() string {
	if v.IsZero() {
		return "unknown"
	}
	return "v" + v.semver.String()
}

// IsZero reports whether the version is not known.
func (v Version) IsZero() bool { return v.semver.Major == 0 }

// Major returns 1 for v1.34.3.
func (v Version) Major() uint64 { return v.semver.Major }

// Minor returns 34 for v1.34.3.
func (v Version) Minor() uint64 { return v.semver.Minor }

// Patch returns 3 for v1.34.3.
func (v Version) Patch() uint64 { return v.semver.Patch }

// Compare returns -1, 0 or 1 as v is older than, the same as or newer than other.
//
// An alpha, beta or release candidate comes before its release. Any other suffix marks a vendor's build of the
// release: two of one vendor are ordered by the numbers in them, and otherwise neither is older.
func (v Version) Compare(other Version) int {
	a, b := v.upstream(), other.upstream()
	if order := a.Compare(b); order != 0 || v.Equal(other) {
		return order
	}
	suffixA, suffixB := strings.TrimPrefix(v.semver.String(), a.String()), strings.TrimPrefix(other.semver.String(), b.String())
	if !numbered.MatchString(suffixA) || digits.ReplaceAllString(suffixA, "0") != digits.ReplaceAllString(suffixB, "0") {
		return 0
	}
	return slices.CompareFunc(digits.FindAllString(suffixA, -1), digits.FindAllString(suffixB, -1), func(x, y string) int {
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
}

var (
	digits = regexp.MustCompile(`[0-9]+`)
	// numbered suffixes are a vendor's name and its counters, as in -eks-1-29-4 or +rke2r1, and not a commit's hash.
	numbered = regexp.MustCompile(`^[-+][a-z0-9]*[g-z][a-z0-9]*([-+.][0-9]+)*$`)
)

// upstream returns the version without a vendor's suffixes.
func (v Version) upstream() semver.Version {
	plain := semver.Version{Major: v.semver.Major, Minor: v.semver.Minor, Patch: v.semver.Patch}
	if v.Preview() {
		plain.Pre = v.semver.Pre
	}
	return plain
}

// Preview reports whether the version is an alpha, a beta or a release candidate.
func (v Version) Preview() bool {
	return len(v.semver.Pre) > 0 && slices.Contains([]string{"alpha", "beta", "rc"}, v.semver.Pre[0].VersionStr)
}

// Satisfies reports whether a program that reports v is the wanted version: the two are equal, or differ only
// in a build suffix ("+vendor.1") that was not asked for.
func (v Version) Satisfies(want Version) bool {
	if len(want.semver.Build) == 0 {
		v.semver.Build = nil
	}
	return v.Equal(want)
}

// Equal reports whether both are the same release, build suffix included.
func (v Version) Equal(other Version) bool {
	a, b := &v.semver, &other.semver
	return a.Major == b.Major && a.Minor == b.Minor && a.Patch == b.Patch && slices.Equal(a.Pre, b.Pre) && slices.Equal(a.Build, b.Build)
}

// SameMinor reports whether the versions differ at most in their patch and suffixes.
func (v Version) SameMinor(other Version) bool {
	return v.Major() == other.Major() && v.Minor() == other.Minor()
}
