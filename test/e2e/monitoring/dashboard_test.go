//go:build e2e && e2efull

package monitoring

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// expectDashboardHasHadData runs each query over the time since then, as Grafana would with the Cluster chosen.
func (p *prometheus) expectDashboardHasHadData(since time.Time, namespace, cluster string) {
	p.t.Helper()
	var dashboard struct {
		Panels []struct {
			Type, Title, Description string
			Targets                  []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
	}
	p.must(json.Unmarshal([]byte(p.kubectl("get", "configmap", "capi-inplace-dashboard", "-o", `jsonpath={.data.capi-inplace\.json}`)), &dashboard))
	chosen := map[string]string{"namespace": namespace, "cluster": cluster}
	fill := strings.NewReplacer("$namespace", namespace, "$cluster", cluster, "$__range", "15m").Replace

	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(fill(variable.Query))
			p.Expect(parts).NotTo(BeNil(), variable.Query)
			values, _, err := p.api.LabelValues(p.ctx, parts[2], []string{parts[1]}, since, time.Now())
			p.must(err)
			p.Expect(values).To(ContainElement(model.LabelValue(chosen[variable.Name])))
		}
	}

	queries := 0
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" {
			p.Expect(panel.Targets).NotTo(BeEmpty(), panel.Title)
			p.Expect(panel.Description).NotTo(BeEmpty(), panel.Title)
		}
		for _, target := range panel.Targets {
			result, _, err := p.api.QueryRange(p.ctx, fill(target.Expr), promv1.Range{Start: since, End: time.Now(), Step: time.Second})
			p.Expect(err).NotTo(HaveOccurred(), panel.Title)
			// The counters are there from the start, so only a figure above zero shows that a query works.
			if !slices.ContainsFunc(result.(model.Matrix), func(series *model.SampleStream) bool {
				return slices.ContainsFunc(series.Values, func(sample model.SamplePair) bool { return sample.Value > 0 && !math.IsInf(float64(sample.Value), 1) })
			}) {
				p.t.Errorf("the panel %q has had no figure above zero: %s", panel.Title, target.Expr)
			}
			queries++
		}
	}
	p.Expect(queries).NotTo(BeZero())
	p.t.Logf("The dashboard has %d queries", queries)
}
