package release

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// constraint is a rule's from: one version with a suffix, or ranges of releases. The zero value covers nothing.
//
// The library never sees a suffix. It would take a vendor's build for a preview, and one preview in a range lets all in.
type constraint struct {
	exact  version.Version
	ranges *semver.Constraints

	// edges has each version at which a run of covered versions can begin. So if some constraints have a version in
	// common, the oldest such is among their edges.
	edges []version.Version
}

var (
	suffixed    = regexp.MustCompile(`[0-9xX*][-+][0-9A-Za-z]`)
	closedRange = regexp.MustCompile(`^[vV]?1\.[0-9]+\.[0-9]+-v?1\.[0-9]+\.`)
	bounds      = regexp.MustCompile(`([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?`)
)

func parseConstraint(text string) (constraint, error) {
	if suffixed.MatchString(text) {
		exact, err := version.Parse(text)
		if err != nil || closedRange.MatchString(strings.TrimSpace(text)) {
			return constraint{}, errors.New("a version with a suffix has to stand alone, and the hyphen of a range needs spaces")
		}
		return constraint{exact: exact, edges: []version.Version{exact}}, nil
	}
	ranges, err := semver.NewConstraint(text)
	if err != nil {
		return constraint{}, errors.New("it cannot be read")
	}

	c := constraint{ranges: ranges, edges: []version.Version{plain(1, 0, 0)}}
	for _, bound := range bounds.FindAllStringSubmatch(text, -1) {
		var n [3]uint64
		for i := range n {
			n[i], _ = strconv.ParseUint(bound[i+1], 10, 64) // What is left out is 0.
		}
		c.edges = append(c.edges, plain(n[0], n[1], n[2]), plain(n[0], n[1], n[2]+1), plain(n[0], n[1]+1, 0), plain(n[0]+1, 0, 0))
	}
	return c, nil
}

// plain is zero for a major of 0, which no Kubernetes has.
func plain(major, minor, patch uint64) version.Version {
	v, _ := version.Parse(fmt.Sprintf("v%d.%d.%d", major, minor, patch))
	return v
}

func (c constraint) covers(v version.Version) bool {
	switch {
	case v.IsZero():
		return false
	case c.ranges == nil:
		return v.Equal(c.exact)
	default:
		return !v.Preview() && c.ranges.Check(semver.New(v.Major(), v.Minor(), v.Patch(), "", ""))
	}
}
