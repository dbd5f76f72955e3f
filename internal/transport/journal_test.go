package transport_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestJournalOfTheJobOrItsRefusalIsRead(t *testing.T) {
	g := NewWithT(t)
	g.Expect(transport.ReadJournal([]byte(`{"format":1,"jobID":"a","state":"Running"}`), "a")).To(HaveField("State", job.Running))
	g.Expect(transport.ReadJournal([]byte(`{"format":1,"state":"Failed","failure":{}}`), "a")).To(HaveField("State", job.Failed))
}

func TestFrameThatFitsButIsNoAgentsIsRefusedInFewWords(t *testing.T) {
	filler := func(unit string) string { return strings.Repeat(unit, (wire.MaxBytes-100)/len(unit)) }
	for name, test := range map[string]struct{ fields, want string }{
		"empty steps":    {`"jobID":"a","state":"Running","steps":[` + filler("{},") + `{}]`, "longer than"},
		"unescaped text": {`"jobID":"a","state":"Running","log":["` + filler("<") + `"]`, "longer than"},
		"endless state":  {`"jobID":"a","state":"` + filler("x") + `"`, "unknown state"},
		"another job":    {`"jobID":"` + filler("x") + `","state":"Failed","failure":{}`, "answered for job"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			_, err := transport.ReadJournal(fmt.Appendf(nil, `{"format":1,%s}`, test.fields), "a")
			g.Expect(err).To(MatchError(ContainSubstring(test.want)))
			g.Expect(len(err.Error())).To(BeNumerically("<", 500))
		})
	}
}
