package release_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// read takes rules as "from -> to" or, if automatic, "from => to". Every target but v1.99.0 is listed.
func read(rules ...string) release.Updates {
	catalog := &inplacev1.ReleaseCatalog{}
	for _, text := range rules {
		from, to, automatic := strings.Cut(text, " => ")
		rule := inplacev1.UpdateRule{Automatic: inplacev1.AutomaticControlPlane}
		if !automatic {
			from, to, _ = strings.Cut(text, " -> ")
			rule.Automatic = ""
		}
		rule.From, rule.To = from, inplacev1.FullVersion(to)
		if catalog.Spec.Updates = append(catalog.Spec.Updates, rule); to != "v1.99.0" {
			catalog.Spec.Releases = append(catalog.Spec.Releases, inplacev1.Release{Version: rule.To})
		}
	}
	return release.ReadUpdates(catalog)
}

func TestWhatARuleUpdates(t *testing.T) {
	for _, test := range []struct{ rule, updated, left string }{
		{"1.34.* => v1.34.3", "v1.34.0 v1.34.2 v1.34.2-eks-1-34-1 v1.34.2+rke2r1", "v1.33.9 v1.34.3 v1.34.3+rke2r1 v1.34.4 v1.35.0 v1.34.0-rc.1 v1.34.1-alpha.0"},
		{"v1.33 => v1.34.3", "v1.33.0 v1.33.12", "v1.32.9 v1.34.0"},
		{">=1.33.2 <1.34 => v1.34.3", "v1.33.2 v1.33.2-eks-1-33-1 v1.33.40", "v1.33.1 v1.34.0 v1.34.0-rc.1 v1.34.0-eks-1-34-1"},
		{"1.33.2 - 1.33.5 => v1.33.6", "v1.33.2 v1.33.5", "v1.33.1 v1.33.6"},
		{"1.32.* || 1.33.*, !=1.33.1 => v1.33.6", "v1.32.1 v1.33.2", "v1.33.1 v1.31.0"},
		{"1.29.* => v1.29.4-eks-1-29-10", "v1.29.3 v1.29.4-eks-1-29-9", "v1.29.4 v1.29.4-eks-1-29-10 v1.29.4-eks-1-29-11 v1.29.4-gke.1"},
		{"1.29.4 => v1.29.4-eks-1-29-10", "v1.29.4-eks-1-29-9", "v1.29.3"},
		{"v1.29.4-eks-1-29-4 => v1.29.5-eks-1-29-6", "v1.29.4-eks-1-29-4", "v1.29.4 v1.29.4-eks-1-29-5"},
		{"v1.35.0-rc.1 => v1.35.0", "v1.35.0-rc.1", "v1.35.0-rc.0 v1.35.0-rc.2"},
	} {
		t.Run(test.rule, func(t *testing.T) {
			g, updates := NewWithT(t), read(test.rule)
			g.Expect(updates.Mistakes()).To(BeEmpty())
			for v := range strings.FieldsSeq(test.updated) {
				g.Expect(updates.From(version.MustParse(v))).To(HaveLen(1), v)
			}
			for v := range strings.FieldsSeq(test.left) {
				g.Expect(updates.From(version.MustParse(v))).To(BeEmpty(), v)
			}
		})
	}
}

func TestMistakesInRules(t *testing.T) {
	// Each rule comes with what is said of it, if anything.
	for name, rules := range map[string][][2]string{
		"a word":                      {{"latest => v1.34.3", "bad constraint"}},
		"nothing":                     {{" => v1.34.3", "bad constraint"}},
		"an unfinished alternative":   {{"1.34.* || => v1.34.3", "bad constraint"}},
		"a huge number":               {{"1.99999999999999999999.0 => v1.34.3", "bad constraint"}},
		"a preview in a range":        {{">=1.34.0-rc.1 <1.35 => v1.34.3", "stand alone"}},
		"a range without spaces":      {{"1.34.0-1.34.2 => v1.34.3", "needs spaces"}},
		"an unlisted target":          {{"1.34.* -> v1.99.0", "spec.releases lacks"}},
		"only later patches":          {{">=1.34.4 <1.35 => v1.34.3", "goes down or nowhere"}},
		"only the target":             {{"1.34.3 => v1.34.3", "goes down or nowhere"}},
		"no version":                  {{">1.34.1 <1.34.2 => v1.34.3", "goes down or nowhere"}},
		"no upper bound":              {{">=1.33 => v1.34.3", `later minor than its target's. Limit it, as with "<1.35"`}},
		"a far later minor":           {{"1.34.* || 1.40.2 -> v1.34.3", "later minor"}},
		"one for each minor":          {{"1.33.* => v1.33.4"}, {"1.34.* => v1.34.3"}},
		"two with one target":         {{"1.33.* => v1.34.3"}, {"1.34.* => v1.34.3"}},
		"shown ones that clash":       {{"1.33.* => v1.33.4"}, {"1.33.* -> v1.34.1"}, {"1.34.* -> v1.34.3"}},
		"ranges that touch":           {{"1.33.0 - 1.33.6 => v1.34.3"}, {">1.33.6 <1.34 => v1.34.3"}},
		"the same rule twice":         {{"1.33.* => v1.33.4", "and spec.updates[1] are both"}, {"1.33.* => v1.33.4", "and spec.updates[0] are both"}},
		"an overlap nobody lists":     {{">1.33.76 <1.34 => v1.34.3", "match v1.33.77"}, {"1.32.* => v1.32.9"}, {">=1.33 <1.33.78 => v1.34.3", "match v1.33.77"}},
		"a build within a range":      {{"1.29.* => v1.29.9", "both match"}, {"v1.29.4-eks-1-29-4 => v1.29.9", "both match"}},
		"an overlap with a wrong one": {{"1.33.* => v1.33.4", "both match"}, {"1.33.1 => v1.99.0", "spec.releases lacks"}},
		"a chain":                     {{"1.33.* => v1.34.1", "chains into spec.updates[1]"}, {"1.34.* => v1.34.3", "chains on from spec.updates[0]"}, {"1.35.* => v1.35.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				texts    []string
				mistakes = []any{}
			)
			for i, rule := range rules {
				if texts = append(texts, rule[0]); rule[1] != "" {
					mistakes = append(mistakes, And(HavePrefix(fmt.Sprintf("spec.updates[%d] (", i)), ContainSubstring(rule[1])))
				}
			}
			NewWithT(t).Expect(read(texts...).Mistakes()).To(HaveExactElements(mistakes...))
		})
	}
}

// Only a few versions are tried for an overlap or a chain, so this tries them all.
func TestNoVersionIsUpdatedTwice(t *testing.T) {
	var rules []string
	for _, from := range []string{"1.1", "<1.2", ">1.1.1 <1.3", ">1.1 <1.3", "<=1.1.2", "~1.1.3", "1.2.0 || 1.1.2", "1.2.*, !=1.2.0", ">1.2.1 <=1.2", "!=1.1.* <1.3"} {
		rules = append(rules, from+" => v1.2.1", from+" => v1.2.3")
	}
	for _, a := range rules {
		for _, b := range rules {
			updates := read(a, b)
			for n := range 20 {
				v := version.MustParse(fmt.Sprintf("v1.%d.%d", n/5, n%5))
				found := updates.From(v)
				if len(found) > 1 || (len(found) == 1 && len(updates.From(version.MustParse(string(found[0].To)))) > 0) {
					t.Errorf("%q and %q update %s twice", a, b, v)
				}
			}
		}
	}
}
