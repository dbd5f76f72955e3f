package preflight

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

func TestOnlyTheIgnoredChecksBecomeWarnings(t *testing.T) {
	found := []plan.Finding{{Severity: plan.Error, Check: "RemovedAPIs"}, {Severity: plan.Error, Check: "RemovedSettings"}}
	NewWithT(t).Expect(Ignoring(found, []inplacev1.IgnorableCheck{inplacev1.RemovedAPIsCheck})).To(HaveExactElements(
		HaveField("Severity", plan.Warning), HaveField("Severity", plan.Error)))
}

func TestTheDocsNameEveryCheckThatCanBeOverridden(t *testing.T) {
	g := NewWithT(t)
	find := func(file, pattern string) string {
		text, err := os.ReadFile("../../" + file)
		g.Expect(err).NotTo(HaveOccurred())
		match := regexp.MustCompile(pattern).FindSubmatch(text)
		g.Expect(match).NotTo(BeEmpty(), "%s has no %s", file, pattern)
		return string(match[1])
	}
	section := find("docs/checks.md", `(?s)## Overriding a check(.*?)\n## `)
	for check := range strings.SplitSeq(find("api/v1alpha1/clusterupgrade.go", `Enum=(.*)\ntype IgnorableCheck`), ";") {
		g.Expect(section).To(ContainSubstring("`" + check + "`"))
	}
}
