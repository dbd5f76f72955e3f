// Package imports holds the layout of the code to its rules. A test file may import anything.
package imports

import (
	"testing"

	. "github.com/onsi/gomega"
)

const (
	clusterAPI        = "sigs.k8s.io/cluster-api/..."
	controllerRuntime = "sigs.k8s.io/controller-runtime/..."
	clientGo          = "k8s.io/client-go/..."
)

var (
	everything = patterns{"./..."}
	agent      = patterns{"./cmd/inplace-agent", "./internal/agent/..."}
	tests      = patterns{"./test/...", "./internal/transport/transporttest"}
)

var rules = []rule{
	{
		name: "what other providers import needs nothing internal",
		of:   patterns{"./api/...", "./pkg/...", "./util/..."}, never: patterns{"./internal/..."},
		example: []string{"./pkg/release", "./internal/policy"},
	},
	{
		name: "the API needs no client and nothing else of ours",
		of:   patterns{"./api/..."}, never: patterns{"./...", controllerRuntime, clientGo}, but: patterns{"./api/..."}, evenIndirectly: true,
		example: []string{"./api/v1alpha1", "example.com/helper", "sigs.k8s.io/controller-runtime/pkg/scheme"},
	},
	{
		name: "util is at the bottom",
		of:   patterns{"./util/..."}, never: everything, but: patterns{"./util/..."},
		example: []string{"./util/version", "./pkg/job"},
	},
	{
		name: "the format that nodes keep does not move with the API",
		of:   patterns{"./pkg/job"}, never: patterns{"./api/...", "k8s.io/..."}, evenIndirectly: true,
		example: []string{"./pkg/job", "./pkg/release", "./api/v1alpha1"},
	},
	{
		name: "the planner is pure, and has not even a clock",
		of:   patterns{"./pkg/plan"}, never: patterns{"..."}, but: patterns{"cmp", "fmt", "maps", "slices", "strings", "./util/version"},
		example: []string{"./pkg/plan", "time"},
	},
	{
		name:    "checks and decisions are given their facts, and fetch none",
		of:      patterns{"./internal/addons", "./internal/certificates", "./internal/preflight", "./internal/rollout", "./internal/summary"},
		never:   patterns{"context", "net", "net/http", "os/...", controllerRuntime, clientGo},
		example: []string{"./internal/preflight", "sigs.k8s.io/controller-runtime/pkg/client"},
	},
	{
		name: "the agent stays small",
		of:   agent, never: patterns{"./api/...", clusterAPI, controllerRuntime, clientGo}, evenIndirectly: true,
		example: []string{"./internal/agent/steps", "./internal/tail", "sigs.k8s.io/cluster-api/util"},
	},
	{
		name: "others know the agent only by its wire",
		of:   everything, except: append(agent, tests...), never: patterns{"./internal/agent/..."}, but: patterns{"./internal/agent/wire"},
		example: []string{"./internal/transport/ssh", "./internal/agent/store"},
	},
	{
		name: "a transport only delivers, starts and follows",
		of:   patterns{"./internal/transport/..."}, never: patterns{"./api/...", clusterAPI}, evenIndirectly: true,
		example: []string{"./internal/transport/pod", "./internal/workload", "./api/v1alpha1"},
	},
	{
		name: "only the manager's main imports a controller",
		of:   everything, except: append(patterns{"."}, tests...), never: patterns{"./controllers/..."},
		example: []string{"./controllers/request", "./controllers/clusterupgrade"},
	},
	{
		name: "nothing simulated ships",
		of:   everything, except: tests, never: append(patterns{"testing", "github.com/onsi/gomega/..."}, tests...),
		example: []string{".", "./test/lab/sim"},
	},
}

func TestCodeKeepsTheRules(t *testing.T) {
	code := load(t)
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			g := NewWithT(t)
			for _, pattern := range r.of {
				g.Expect(code.matching(patterns{pattern})).NotTo(BeEmpty(), "no package is %s: has it moved?", pattern)
			}
			g.Expect(r.breaches(code)).To(BeEmpty())
		})
	}
}

func TestEachRuleFindsItsExample(t *testing.T) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			code := graph{}
			for i, imported := range r.example[1:] {
				code[r.example[i]] = []string{imported}
			}
			NewWithT(t).Expect(r.breaches(code)).To(ContainElement(r.example))
		})
	}
}
