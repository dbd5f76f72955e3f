package workload

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

const (
	otherMetric = "apiserver_request_total{code=\"200\",group=\"\",resource=\"pods\",version=\"v1\"} 7\n"
	gauge       = `# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="",version="v1beta3"} 1
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="status",version="v1beta3"} 1
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
`
)

var inGauge = []DeprecatedAPI{
	{Version: "v1", Resource: "endpoints"},
	{Group: "flowcontrol.apiserver.k8s.io", Version: "v1beta3", Resource: "flowschemas", RemovedIn: "1.32"},
}

func servingMetrics(t *testing.T, status int, metrics string) *Cluster {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/behind/a/proxy/metrics" {
			http.NotFound(w, r)
			return
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, metrics)
	}))
	t.Cleanup(server.Close)
	return &Cluster{config: &rest.Config{Host: server.URL + "/behind/a/proxy"}, client: fake.NewFakeClient()}
}

func TestTheOnlyAPIServerIsAskedAtTheEndpoint(t *testing.T) {
	g, nodes := NewWithT(t), []string{"cp1"}
	g.Expect(servingMetrics(t, http.StatusOK, otherMetric+gauge+otherMetric).ObserveAPIUse(t.Context(), nodes)).To(Equal(APIUse{Deprecated: inGauge}))
	g.Expect(servingMetrics(t, http.StatusOK, otherMetric).ObserveAPIUse(t.Context(), nodes)).To(BeZero())
	g.Expect(servingMetrics(t, http.StatusForbidden, "").ObserveAPIUse(t.Context(), nodes)).To(And(
		HaveField("Unasked", nodes), HaveField("Failure", MatchError(ContainSubstring("403 Forbidden")))))
}

func TestTheEndpointStandsInForAPIServersThatCannotBeAsked(t *testing.T) {
	nodes := []string{"cp1", "cp2"}
	NewWithT(t).Expect(servingMetrics(t, http.StatusOK, gauge).ObserveAPIUse(t.Context(), nodes)).To(And(
		HaveField("Deprecated", inGauge), HaveField("Unasked", nodes), HaveField("Failure", MatchError(ContainSubstring("kube-apiserver-cp1")))))
}

func TestMetricsAreReadNoFurtherThanTheGauge(t *testing.T) {
	metrics := io.MultiReader(strings.NewReader(gauge+otherMetric), iotest.ErrReader(io.ErrUnexpectedEOF))
	NewWithT(t).Expect(deprecatedAPIsIn(metrics, maxMetricsBytes)).To(HaveLen(3))
}

func TestMetricsThatCannotBeReadDoNotPassForNoCalls(t *testing.T) {
	const limit = 2 * maxGaugeBytes
	sample := deprecatedAPIsGauge + "{group=\"a\"} 1\n"
	for says, metrics := range map[string]io.Reader{
		"unexpected EOF":      io.MultiReader(strings.NewReader(otherMetric), iotest.ErrReader(io.ErrUnexpectedEOF)),
		"they are larger":     strings.NewReader(strings.Repeat(otherMetric, limit/len(otherMetric)+1)),
		"apis is larger":      strings.NewReader(strings.Repeat(sample, maxGaugeBytes/len(sample)+1)),
		"too long":            strings.NewReader(strings.Repeat("x", limit)),
		"text format parsing": strings.NewReader(deprecatedAPIsGauge + "{group=\n"),
	} {
		NewWithT(t).Expect(deprecatedAPIsIn(metrics, limit)).Error().To(MatchError(ContainSubstring(says)))
	}
}
