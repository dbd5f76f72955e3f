// Package version parses and compares Kubernetes versions.
package version

import (
	"fmt"
	"strings"

	"github.com/blang/semver/v4"
)

// Version is a full Kubernetes version such as v1.34.3 or v1.29.4-eks-1-29-4.
// The zero Version stands for "not known".
type Version struct {
	semver semver.Version
}

// Parse reads a version as people type it: the leading "v" is optional and surrounding space is ignored.
// What it accepts is safe to use as a path element or a command's argument.
func Parse(text string) (Version, error) {
	trimmed := strings.TrimSpace(text)
	if strings.HasPrefix(trimmed, "v") || strings.HasPrefix(trimmed, "V") {
		trimmed = trimmed[1:]
	}
	parsed, err := semver.Parse(trimmed)
	if err != nil || parsed.Major == 0 {
		return Version{}, fmt.Errorf("%q is not a full Kubernetes version such as v1.34.3", text)
	}
	return Version{parsed}, nil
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

// Compare returns -1, 0 or 1 as v is older than, the same as or newer than other.
// As in semantic versioning, a build suffix ("+vendor.1") does not count.
func (v Version) Compare(other Version) int { return v.semver.Compare(other.semver) }

// Equal reports whether both are the same release, build suffix included.
func (v Version) Equal(other Version) bool { return v.String() == other.String() }

// SameMinor reports whether the versions differ at most in their patch and suffixes.
func (v Version) SameMinor(other Version) bool {
	return v.Major() == other.Major() && v.Minor() == other.Minor()
}
