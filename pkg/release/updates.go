package release

import (
	"fmt"
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Updates are a catalog's update rules, checked.
type Updates struct{ rules []rule }

type rule struct {
	spec inplacev1.UpdateRule
	from constraint
	to   version.Version

	// mistake is the first that was found, if any.
	mistake string
}

// ReadUpdates checks the catalog's rules, each alone and the automatic ones against each other.
func ReadUpdates(catalog *inplacev1.ReleaseCatalog) Updates {
	rules := make([]rule, len(catalog.Spec.Updates))
	for i, spec := range catalog.Spec.Updates {
		rules[i] = readRule(catalog, spec)
	}
	for i := range rules {
		for j := range rules {
			if i != j && rules[i].mistake == "" && rules[i].spec.Automatic != "" && rules[j].spec.Automatic != "" {
				rules[i].mistake = rules[i].clash(rules[j], field(j))
			}
		}
	}
	return Updates{rules}
}

// From returns the rules that take the version to a later one. None has a mistake, so at most one is automatic.
func (u Updates) From(v version.Version) []inplacev1.UpdateRule {
	var found []inplacev1.UpdateRule
	for _, r := range u.rules {
		if r.mistake == "" && r.raises(v) && !slices.Contains(found, r.spec) {
			found = append(found, r.spec)
		}
	}
	return found
}

// Mistakes names each rule that From never returns, with the cause and what to do.
func (u Updates) Mistakes() []string {
	var mistakes []string
	for i, r := range u.rules {
		if r.mistake != "" {
			mistakes = append(mistakes, fmt.Sprintf("%s (%q to %s) %s", field(i), r.spec.From, r.spec.To, r.mistake))
		}
	}
	return mistakes
}

func field(index int) string { return fmt.Sprintf("spec.updates[%d]", index) }

func readRule(catalog *inplacev1.ReleaseCatalog, spec inplacev1.UpdateRule) rule {
	from, err := parseConstraint(spec.From)
	to, _ := version.Parse(string(spec.To))
	_, listed := Find(catalog, to)

	r, nextMinor := rule{spec: spec, from: from, to: to}, plain(to.Major(), to.Minor()+1, 0)
	inLaterMinor := func(v version.Version) bool { return from.covers(v) && !v.SameMinor(to) && v.Compare(to) > 0 }
	switch {
	case err != nil:
		r.mistake = fmt.Sprintf("has a bad constraint: %v. Write one such as \"1.34.*\" or \">=1.33.2 <1.34\".", err)
	case !listed:
		r.mistake = "leads to a version that spec.releases lacks. List it, or correct the rule."
	case !slices.ContainsFunc(from.edges, r.raises) && !r.coversOlderBuilds():
		r.mistake = "goes down or nowhere, since it matches no version before its target. Correct it."
	case inLaterMinor(nextMinor) || slices.ContainsFunc(from.edges, inLaterMinor):
		r.mistake = fmt.Sprintf("goes down, since it matches a later minor than its target's. Limit it, as with \"<%d.%d\".", to.Major(), to.Minor()+1)
	}
	return r
}

// raises is false for a later patch of the target's minor: "1.34.*" is how people write "what is behind in 1.34".
func (r rule) raises(v version.Version) bool { return r.from.covers(v) && v.Compare(r.to) < 0 }

// coversOlderBuilds reports whether the target is a vendor's build of a release that the rule covers as a whole.
func (r rule) coversOlderBuilds() bool {
	return r.from.ranges != nil && r.from.covers(r.to) && !r.to.Equal(plain(r.to.Major(), r.to.Minor(), r.to.Patch()))
}

// clash says why two automatic rules cannot both stand, or returns "". If it finds anything, it does so both ways round.
func (r rule) clash(other rule, named string) string {
	for _, v := range slices.Backward(slices.Concat(r.from.edges, other.from.edges)) {
		if r.from.covers(v) && other.from.covers(v) {
			return fmt.Sprintf("and %s are both automatic, and both match %s. Narrow one.", named, v)
		}
	}
	switch {
	case other.raises(r.to):
		return fmt.Sprintf("chains into %s, which would update its target again. Lead it straight to %s.", named, other.to)
	case r.raises(other.to):
		return fmt.Sprintf("chains on from %s, whose target it would update again. Lead that straight to %s.", named, r.to)
	default:
		return ""
	}
}
