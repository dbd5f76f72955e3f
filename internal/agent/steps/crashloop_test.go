package steps

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
)

func TestOnlyCrashesThatWereSeenMakeALoop(t *testing.T) {
	for name, test := range map[string]struct {
		// restarts is what each look finds, ten seconds after the one before.
		restarts []int
		hopeless bool
	}{
		"a new pod that keeps crashing":           {[]int{0, 1, 2, 3}, true},
		"one that is slow after two crashes":      {[]int{0, 2, 2, 2, 2}, false},
		"an old pod that keeps crashing":          {[]int{40, 41, 42}, true},
		"one that is slow, and crashed long ago":  {[]int{40, 40, 40, 40}, false},
		"an old pod's successor keeps crashing":   {[]int{40, 0, 1, 3}, true},
		"three crashes that have been very brief": {[]int{0, 3}, false},
		"one that is just out of a long back-off": {[]int{5, 5, 5, 5, 6}, false},
		"and then does not work either":           {[]int{5, 5, 5, 5, 6, 6}, true},
	} {
		t.Run(name, func(t *testing.T) {
			v, hopeless := vigil{patience: oneRestartCrashLoopTime}, false
			for i, restarts := range test.restarts {
				hopeless = v.hopeless(&node.Trouble{Component: node.Etcd, Restarts: restarts}, time.Unix(int64(10*i), 0))
			}
			NewWithT(t).Expect(hopeless).To(Equal(test.hopeless))
		})
	}
}
