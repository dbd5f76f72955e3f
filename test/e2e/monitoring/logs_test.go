//go:build e2e && e2efull

package monitoring

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var (
	kindKey  = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	otherKey = regexp.MustCompile(`^[a-z][A-Za-z0-9]*$`)
	message  = regexp.MustCompile(`^[A-Z].*[^.]$`)
)

// isOurs tells the project's lines from its libraries' by their caller, such as "clusterupgrade/act.go:31".
func isOurs(caller string) bool {
	file, _, _ := strings.Cut(caller, ":")
	return slices.ContainsFunc([]string{"controllers", "internal", "internal/transport"}, func(dir string) bool {
		found, _ := filepath.Glob(filepath.Join("../../..", dir, file))
		return len(found) > 0
	})
}

// expectLogFollowsConventions holds the manager's log against Cluster API's guide to logging.
func (s *trial) expectLogFollowsConventions(c *lab.Cluster) {
	s.t.Helper()
	controllers := map[any]int{}
	for text := range bytes.Lines(s.read(theLab.ManagerLog())) {
		var line map[string]any
		_ = json.Unmarshal(text, &line) // net/http writes plain text, which then has no caller.
		if caller, _ := line["caller"].(string); !isOurs(caller) {
			continue
		}
		controllers[line["controller"]]++
		s.Expect(line["msg"]).To(MatchRegexp(message.String()), string(text))
		for key, value := range line {
			if kindKey.MatchString(key) {
				s.Expect(value).To(HaveKey("name"), string(text))
			} else {
				s.Expect(key).To(MatchRegexp(otherKey.String()), string(text))
			}
		}
		// That controller works on a namespace's Secrets, for all of its Clusters.
		if line["controller"] != "credentials" {
			s.Expect(line).To(HaveKeyWithValue("Cluster", map[string]any{"namespace": c.Namespace, "name": c.Name}), string(text))
		}
	}
	s.t.Logf("The log has these lines of our own, by controller: %v", controllers)
	s.Expect(controllers).To(And(HaveKey("clusterupgrade"), HaveKey("machineupgrade"), HaveKey("inspection")))
}
