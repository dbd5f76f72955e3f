package transport

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheChecksumFollowsAReplacedAgent(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for _, content := range []string{"one", "two"} {
		g.Expect(os.WriteFile(filepath.Join(dir, "new"), []byte(content), 0o600)).To(Succeed())
		g.Expect(os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, "inplace-agent-linux-amd64"))).To(Succeed())
		for range 2 {
			agent, err := Agents(dir).Open("amd64")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(agent.SHA256).To(Equal(fmt.Sprintf("%x", sha256.Sum256([]byte(content)))))
			g.Expect(io.ReadAll(agent)).To(BeEquivalentTo(content))
			g.Expect(agent.Close()).To(Succeed())
		}
	}
}
