package imports

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const module = "github.com/cluster-api-inplace/cluster-api-inplace"

// graph has the imports of each package. Those of this module are named from its root, as in ./pkg/job.
type graph map[string][]string

// load compiles nothing. It looks at the code for Linux, the only system that the agent has any for.
func load(t *testing.T) graph {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"/...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS=linux"), t.Output()
	out, err := list.Output()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	code := graph{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, ".")) {
		names := strings.Fields(line)
		code[names[0]] = names[1:]
	}
	return code
}

func (g graph) matching(p patterns) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(name string) bool { return !p.match(name) })
}

// patterns are like the go command's: a/... is a and all below it, and ... is any package.
type patterns []string

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		prefix, isTree := strings.CutSuffix(pattern, "...")
		return name == pattern || (isTree && strings.HasPrefix(name+"/", prefix))
	})
}

// rule says that the packages "of", except some, never import certain others, but for some.
type rule struct {
	name           string
	of, except     patterns
	never, but     patterns
	evenIndirectly bool

	// example is a chain of imports that breaks the rule.
	example []string
}

// breaches returns the shortest chain of imports from each package to each that it must not have.
func (r rule) breaches(code graph) (found [][]string) {
	for _, start := range slices.DeleteFunc(code.matching(r.of), r.except.match) {
		seen := map[string]bool{start: true}
		for chains := [][]string{{start}}; len(chains) > 0; chains = chains[1:] {
			chain := chains[0]
			for _, imported := range code[chain[len(chain)-1]] {
				switch longer := append(slices.Clip(chain), imported); {
				case seen[imported]:
				case r.never.match(imported) && !r.but.match(imported):
					found = append(found, longer)
				case r.evenIndirectly:
					chains = append(chains, longer)
				}
				seen[imported] = true
			}
		}
	}
	return found
}
