//go:build e2e && e2efull

package monitoring

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	// prometheusAddress is in the lab's own network namespace.
	prometheusAddress = "127.0.0.1:9090"

	scrapeInterval = 3 * time.Second

	// patience is for one query, so that one that is wrong leaves time for the others.
	patience = 2 * time.Minute
)

// endpoint is a ServiceMonitor's.
type endpoint struct {
	Port, Path, Scheme string
	Authorization      struct{ Credentials corev1.SecretKeySelector }
	TLSConfig          struct{ InsecureSkipVerify bool }
}

// install applies the manifests as the docs say, and follows the ServiceMonitor to the manager's port.
func (s *trial) install() endpoint {
	s.t.Helper()
	s.kubectl("create", "-f", fetched["servicemonitors"], "-f", fetched["prometheusrules"])
	for _, kind := range []string{"ServiceMonitorList", "PrometheusRuleList"} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "monitoring.coreos.com/v1", "kind": kind}}
		s.eventually(func(ctx context.Context) error { return theLab.Client.List(ctx, list) })
	}
	s.kubectl("apply", "--validate=strict", "-k", configDir+"/prometheus")
	s.kubectl("apply", "--validate=strict", "-k", configDir+"/grafana")

	var monitor struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []endpoint
		}
	}
	var services corev1.ServiceList
	var manager appsv1.Deployment
	s.must(yaml.Unmarshal([]byte(s.kubectl("get", "servicemonitor", "capi-inplace", "-o", "yaml")), &monitor))
	s.must(yaml.Unmarshal([]byte(s.kubectl("get", "services", "-l", metav1.FormatLabelSelector(&monitor.Spec.Selector), "-o", "yaml")), &services))
	s.must(yaml.Unmarshal(s.read(configDir+"/manager/manager.yaml"), &manager))
	s.Expect(services.Items).To(HaveLen(1))
	service, pod := services.Items[0].Spec, manager.Spec.Template
	s.Expect(labels.SelectorFromSet(service.Selector).Matches(labels.Set(pod.Labels))).To(BeTrue())
	s.Expect(service.Ports[0].Name).To(Equal(monitor.Spec.Endpoints[0].Port))
	s.Expect(pod.Spec.Containers[0].Ports).To(ContainElement(corev1.ContainerPort{Name: service.Ports[0].TargetPort.StrVal, ContainerPort: 8443}))
	return monitor.Spec.Endpoints[0]
}

// tokenOf stands in for the token controller, which the lab does not run.
func (s *trial) tokenOf(secret string) string {
	s.t.Helper()
	var filled corev1.Secret
	s.must(yaml.Unmarshal([]byte(s.kubectl("get", "secret", secret, "-o", "yaml")), &filled))
	return strings.TrimSpace(s.kubectl("create", "token", filled.Annotations[corev1.ServiceAccountNameKey]))
}

func (s *trial) managerAddress() string {
	address, err := url.Parse(lab.ManagerMetricsURL)
	s.must(err)
	return address.Host
}

// statusOf asks the lab's manager for a path, with a token unless that is empty.
func (s *trial) statusOf(path, token string) int {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "https://"+s.managerAddress()+path, http.NoBody)
	s.must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}).Do(request)
	s.must(err)
	defer response.Body.Close()
	return response.StatusCode
}

type prometheus struct {
	*trial
	api promv1.API
}

// startPrometheus scrapes the endpoint as the operator would have it scraped, though far more often.
func (s *trial) startPrometheus(e endpoint, token string) *prometheus {
	s.t.Helper()
	config := s.write("prometheus.yaml", fmt.Appendf(nil, `
global: {scrape_interval: %s, evaluation_interval: %[1]s}
rule_files: [%q]
scrape_configs:
  - job_name: capi-inplace-metrics
    scheme: %s
    metrics_path: %s
    authorization: {credentials_file: %q}
    tls_config: {insecure_skip_verify: %t}
    static_configs: [{targets: [%q]}]
`, scrapeInterval, s.writeRules(), e.Scheme, e.Path, s.write("token", []byte(token)), e.TLSConfig.InsecureSkipVerify, s.managerAddress()))
	server, err := process.Start(exec.Command(fetched["prometheus"],
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(s.dir, "data"), "--web.listen-address="+prometheusAddress), theLab.Dir.Log("prometheus"))
	s.must(err)
	s.t.Cleanup(server.Kill)

	client, err := api.NewClient(api.Config{Address: "http://" + prometheusAddress})
	s.must(err)
	p := &prometheus{s, promv1.NewAPI(client)}
	s.eventually(func(ctx context.Context) error {
		if err := server.Err(); err != nil {
			return lab.Final(err)
		}
		return p.holds(ctx, "capi_inplace_cluster_upgrades")
	})
	return p
}

// holds fails unless the query returns data after a scrape that worked. After one that failed, anything is absent.
func (p *prometheus) holds(ctx context.Context, query string) error {
	result, _, err := p.api.Query(ctx, "("+query+") and on () up == 1", time.Now())
	if err == nil && len(result.(model.Vector)) == 0 {
		return errors.Errorf("%s returns no data", query)
	}
	return errors.Wrap(err, query)
}

// await waits until each query has returned data, one after the other.
func (p *prometheus) await(queries ...string) {
	p.t.Helper()
	for _, query := range queries {
		ctx, cancel := context.WithTimeout(p.ctx, patience)
		if err := theLab.Eventually(ctx, func(ctx context.Context) error { return p.holds(ctx, query) }); err != nil {
			p.t.Error(err)
		}
		cancel()
	}
}

// expectRulesAreHealthy checks that each was last evaluated without an error.
func (p *prometheus) expectRulesAreHealthy() {
	p.t.Helper()
	loaded, err := p.api.Rules(p.ctx)
	p.must(err)
	p.Expect(loaded.Groups).To(HaveLen(1))
	p.Expect(loaded.Groups[0].Rules).To(HaveEach(HaveField("Health", BeEquivalentTo(promv1.RuleHealthGood))))
}
