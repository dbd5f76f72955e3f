package machineupgrade

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestFloodedLogLeavesTheStatusSmallAndPrintable(t *testing.T) {
	g, s := NewWithT(t), &scope{upgrade: &inplacev1.MachineUpgrade{}}
	endless := "\x1b[2J" + strings.Repeat("x", 50_000)
	flood := append(slices.Repeat([]string{"again"}, 5000), endless, "the end")
	s.record(job.Journal{Steps: []job.Step{{Name: endless}}, Log: flood, Failure: &job.Failure{Log: []string{endless, "the cause"}}})

	g.Expect(s.upgrade.Status.Log).To(And(HaveLen(job.MaxLogLines), ContainElement("the end")))
	g.Expect(s.upgrade.Status.ComponentLog).To(ContainElement("the cause"))
	status, err := json.Marshal(s.upgrade.Status)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(status)).To(BeNumerically("<", 4<<10))
	g.Expect(string(status)).NotTo(ContainSubstring(`\u001b`))
}
