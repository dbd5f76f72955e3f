package metrics

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// matches returns the first group of each match, once.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func source(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	NewWithT(t).Expect(fs.WalkDir(os.DirFS("../.."), dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			all.WriteString(read(t, path))
		}
		return err
	})).To(Succeed())
	return all.String()
}

func TestEveryStepAndReasonOfTheAgentIsListed(t *testing.T) {
	g := NewWithT(t)
	g.Expect(append(steps, "RunScript")).To(ConsistOf(append(matches(`\{Name: "(\w+)", Run:`, source(t, "internal/agent")), job.RebootStep, other)),
		"a hook's RunScript is the only step that no MachineUpgrade has")

	declared := matches(`\w+ +Reason = "(\w+)"`, source(t, "pkg/job"))
	g.Expect(declared).To(ContainElement("KubeadmFailed"))
	for _, reason := range declared {
		if !strings.HasPrefix(reason, "Hook") {
			g.Expect(reasons).To(ContainElement(job.Reason(reason)))
		}
	}
}

func TestNamesFollowPrometheusConventions(t *testing.T) {
	r := newRig(t, "", busy()...)
	r.Expect(testutil.GatherAndLint(r.registry)).To(BeEmpty())
}

func TestDocsListEveryMetricWithItsLabelsAndCost(t *testing.T) {
	r, docs := newRig(t, "", busy()...), read(t, "docs/monitoring.md")
	families, err := r.registry.Gather()
	r.Expect(err).NotTo(HaveOccurred())

	var names []string
	fixed, perCluster := 0, 0
	for _, family := range families {
		names = append(names, family.GetName())
		row := regexp.MustCompile("(?m)^\\| `" + family.GetName() + "` \\|(.*?)\\|").FindStringSubmatch(docs)
		r.Expect(row).NotTo(BeNil(), family.GetName())
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		if histogram := family.GetMetric()[0].GetHistogram(); histogram != nil {
			fixed += len(family.GetMetric()) * (len(histogram.GetBucket()) + len([]string{"+Inf", "sum", "count"}))
		} else if labels[0] == "cluster_name" {
			labels, perCluster = labels[2:], perCluster+len(family.GetMetric())
		} else {
			fixed += len(family.GetMetric())
		}
		r.Expect(matches("`(\\w+)`", row[1])).To(Equal(labels), family.GetName())
	}
	r.Expect(docs).To(And(ContainSubstring(fmt.Sprintf("%d,%03d series", fixed/1000, fixed%1000)), ContainSubstring(fmt.Sprintf("up to %d while", perCluster))))

	const metric = `(capi_inplace_\w+?)(?:_bucket|_sum|_count)?\b`
	r.Expect(matches(metric, docs)).To(ConsistOf(names))
	r.Expect(matches(metric, read(t, "config/grafana/dashboard.json"))).To(ConsistOf(names))
	r.Expect(names).To(ContainElements(matches(metric, read(t, "config/prometheus/rules.yaml"))))
}

func TestEveryAlertLinksToItsRecipe(t *testing.T) {
	g := NewWithT(t)
	var rules struct {
		Spec struct {
			Groups []struct {
				Rules []struct {
					Alert       string
					Annotations map[string]string
				}
			}
		}
	}
	g.Expect(yaml.Unmarshal([]byte(read(t, "config/prometheus/rules.yaml")), &rules)).To(Succeed())
	var links []string
	for _, heading := range matches(`(?m)^#+ (.*)$`, read(t, "docs/recovery.md")) {
		anchor := strings.ReplaceAll(regexp.MustCompile(`[^-\w ]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		links = append(links, "https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#"+anchor)
	}

	g.Expect(rules.Spec.Groups).To(HaveLen(1))
	g.Expect(rules.Spec.Groups[0].Rules).NotTo(BeEmpty())
	for _, rule := range rules.Spec.Groups[0].Rules {
		link := rule.Annotations["runbook_url"]
		g.Expect(links).To(ContainElement(link), rule.Alert)
		g.Expect(read(t, "docs/monitoring.md")).To(ContainSubstring("[`%s`](%s)", rule.Alert, filepath.Base(link)))
	}
}
