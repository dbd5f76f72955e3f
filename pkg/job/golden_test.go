package job_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// The files in testdata/format-1 are as agents have them on a node. Nodes keep such files
// across releases, so they are never to be edited or written again.

func TestJobsOfEarlierAgentsOpenWhole(t *testing.T) { opensWhole(t, "job.json", job.Parse) }

func TestJournalsOfEarlierAgentsOpenWhole(t *testing.T) {
	opensWhole(t, "journal.json", job.ParseJournal)
}

func opensWhole[T any](t *testing.T, name string, parse func([]byte) (T, error)) {
	g := NewWithT(t)
	for _, data := range stored(t, name) {
		value, err := parse(data)
		g.Expect(err).NotTo(HaveOccurred(), "%s", data)
		g.Expect(json.Marshal(value)).To(MatchJSON(data))
	}
}
