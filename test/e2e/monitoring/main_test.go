//go:build e2e && e2efull

// Package monitoring has a real Prometheus scrape the manager, with the shipped rules and rights, on simulated nodes.
package monitoring

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const configDir = "../../../config"

var (
	theLab *lab.Lab

	// fetched has the paths of prometheus and promtool, and of the operator's CRDs by their resource.
	fetched = map[string]string{}
)

func TestMain(m *testing.M) {
	// This runs outside the sandbox first, and then finds everything in the cache.
	if err := fetch(context.Background()); err != nil {
		log.Fatal(err)
	}
	asShipped := func(lab.Dir) []string { return []string{"--insecure-diagnostics=false", "--logging-format=json"} }
	lab.Main(m, lab.Options{Simulated: true, ManagerFlags: asShipped}, func(l *lab.Lab) { theLab = l })
}

func fetch(ctx context.Context) error {
	cache, err := artifacts.UserCache(log.Default())
	if err != nil {
		return err
	}
	for name, get := range map[string]func(context.Context, string) (string, error){
		"prometheus": cache.Prometheus, "promtool": cache.Prometheus,
		"servicemonitors": cache.PrometheusOperatorCRD, "prometheusrules": cache.PrometheusOperatorCRD,
	} {
		if fetched[name], err = get(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

type trial struct {
	*WithT
	t   *testing.T
	ctx context.Context
	dir string
}

func newTrial(t *testing.T) *trial {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	t.Cleanup(cancel)
	return &trial{WithT: NewWithT(t), t: t, ctx: ctx, dir: t.TempDir()}
}

func (s *trial) must(err error) {
	s.t.Helper()
	s.Expect(err).NotTo(HaveOccurred())
}

func (s *trial) eventually(check func(context.Context) error) {
	s.t.Helper()
	s.must(theLab.Eventually(s.ctx, check))
}

func (s *trial) run(program string, args ...string) string {
	s.t.Helper()
	out, err := process.Output(exec.CommandContext(s.ctx, program, args...))
	s.Expect(err).NotTo(HaveOccurred(), out)
	return out
}

func (s *trial) kubectl(args ...string) string {
	s.t.Helper()
	return s.run(theLab.Dir.Binary("kubectl"), append([]string{"--kubeconfig", theLab.Dir.Kubeconfig(), "--cache-dir", s.dir, "-n", lab.ManagerNamespace}, args...)...)
}

func (s *trial) read(path string) []byte {
	s.t.Helper()
	content, err := os.ReadFile(path)
	s.must(err)
	return content
}

func (s *trial) write(name string, content []byte) (path string) {
	s.t.Helper()
	path = filepath.Join(s.dir, name)
	s.must(os.WriteFile(path, content, 0o600))
	return path
}

// writeRules makes a rule file of the PrometheusRule, as the operator does.
func (s *trial) writeRules() (path string) {
	s.t.Helper()
	var rule struct{ Spec any }
	s.must(yaml.Unmarshal(s.read(configDir+"/prometheus/rules.yaml"), &rule))
	file, err := yaml.Marshal(rule.Spec)
	s.must(err)
	return s.write("rules.yaml", file)
}

func TestPromtoolAcceptsTheAlerts(t *testing.T) {
	s := newTrial(t)
	t.Log(s.run(fetched["promtool"], "check", "rules", "--lint-fatal", s.writeRules()))
	t.Log(s.run(fetched["promtool"], "test", "rules", s.write("alerts.yaml", s.read("testdata/alerts.yaml"))))
}
