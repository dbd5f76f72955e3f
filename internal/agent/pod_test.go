package agent

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestInstallKeepsASoundAgentAndReplacesADamagedOne(t *testing.T) {
	const content = "the agent"
	g, state := NewWithT(t), t.TempDir()
	dir := filepath.Join(state, "agents")
	want := fmt.Sprintf("%s/%x", dir, sha256.Sum256([]byte(content)))
	installed := func() fs.FileInfo {
		g.Expect(install(strings.NewReader(content), dir)).To(Equal(want))
		g.Expect(os.ReadFile(filepath.Join(state, "inplace-agent"))).To(BeEquivalentTo(content))
		g.Expect(os.ReadDir(dir)).To(HaveLen(1))
		info, err := os.Stat(want)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(info.Mode()).To(BeEquivalentTo(0o700))
		return info
	}

	g.Expect(os.SameFile(installed(), installed())).To(BeTrue())
	g.Expect(os.Stat(state)).To(HaveField("Mode()", fs.ModeDir|0o700))
	g.Expect(os.Truncate(want, 3)).To(Succeed())
	installed()
}

// changing is a file that reads differently the second time.
type changing struct{ *strings.Reader }

func (c changing) Seek(int64, int) (int64, error) { return c.Reader.Seek(1, io.SeekStart) }

func TestInstallKeepsNothingThatArrivesDamaged(t *testing.T) {
	g, dir := NewWithT(t), filepath.Join(t.TempDir(), "agents")
	g.Expect(install(changing{strings.NewReader("the agent")}, dir)).Error().To(MatchError(ContainSubstring("arrived with the checksum")))
	g.Expect(os.ReadDir(dir)).To(BeEmpty())
}

func TestTerminationMessageIsTheFinalJournalWithTheEndOfItsLog(t *testing.T) {
	g := NewWithT(t)
	journal := job.Journal{Format: job.Format, JobID: "a", State: job.Running}
	for i := range job.MaxLogLines {
		journal.Log = append(journal.Log, fmt.Sprintf("%0*d", job.MaxLogLineBytes, i))
	}
	var message bytes.Buffer
	write := func() {
		payload, err := json.Marshal(journal)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(writeResult(&message, payload)).To(Succeed())
	}
	write()
	g.Expect(message.Len()).To(BeZero())

	journal.State, journal.Failure = job.Failed, &job.Failure{Reason: job.KubeadmFailed, Message: "why"}
	write()
	g.Expect(message.Len()).To(BeNumerically("<=", maxResultBytes))
	g.Expect(job.ParseJournal(message.Bytes())).To(And(
		HaveField("Failure", Equal(journal.Failure)), HaveField("Log", ContainElement(journal.Log[job.MaxLogLines-1]))))
}
