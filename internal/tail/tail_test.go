package tail

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestLinesArePrintableHoweverTheyArrive(t *testing.T) {
	var w Writer
	for _, b := range []byte("  é\r\n\n\x1b[2Ja\u202eb\u009bc\xffd\nno end") {
		_, _ = w.Write([]byte{b})
	}
	NewWithT(t).Expect(w.Lines()).To(HaveExactElements("  é", " [2Ja b c?d", "no end"))
}

func TestOnlyTheEndIsKept(t *testing.T) {
	g, w := NewWithT(t), &Writer{}
	for i := range 1000 {
		fmt.Fprintln(w, i)
	}
	for range 1000 {
		fmt.Fprint(w, "x", strings.Repeat("é", 1000))
	}
	g.Expect(cap(w.partial)).To(BeNumerically("<", 4*job.MaxLogLineBytes))
	lines := w.Lines()
	g.Expect(lines).To(HaveLen(job.MaxLogLines))
	g.Expect(lines[len(lines)-2:]).To(HaveExactElements("999", "x"+strings.Repeat("é", 199)+"?"))
}
