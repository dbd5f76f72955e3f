//go:build e2e && linux

// Package cli tests bin/lab from the outside, with a real node.
package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sandbox"
)

func TestDownClearsUpAfterACrash(t *testing.T) {
	g := NewWithT(t)
	binary, dir := filepath.Join(t.TempDir(), "lab"), t.TempDir()
	g.Expect(process.Output(exec.Command("go", "build", "-o", binary, "../../lab/cmd/lab"))).Error().NotTo(HaveOccurred())
	t.Setenv("LAB_DIR", dir)
	lab := func(args ...string) (string, error) { return process.Output(exec.Command(binary, args...)) }
	t.Cleanup(func() { g.Expect(lab("down")).Error().NotTo(HaveOccurred()) })

	g.Expect(lab("up", "--workers=0")).To(ContainSubstring("The lab is up"))
	g.Expect(lab("up")).Error().To(MatchError(ContainSubstring("a lab is running")))
	g.Expect(lab("kubectl", "get", "clusters", "--output=name")).To(Equal("cluster.cluster.x-k8s.io/demo\n"))
	g.Expect(lab("kubectl", "--workload", "get", "nodes", "--output=name")).To(Equal("node/cp1\n"))
	g.Expect(lab("inplace", "plan", "demo", "--to=v1.34.3", "--objects-only")).To(ContainSubstring("KubeadmControlPlane/demo-cp: v1.33.4 -> v1.34.3"))
	g.Expect(lab("kill-manager")).Error().NotTo(HaveOccurred())

	shell := exec.Command(binary, "exec", "cp1", "--", "sh")
	shell.Stdin = strings.NewReader("hostname; exit 7")
	out, _ := shell.Output()
	g.Expect(string(out)).To(Equal("cp1\n"))
	g.Expect(shell.ProcessState.ExitCode()).To(Equal(7))

	pid, _, err := sandbox.Find(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(pid).To(BeNumerically(">", 1))
	members := family(g, strconv.Itoa(pid))
	namespaces, cgroups := footprint(g, members)
	g.Expect(len(namespaces)).To(BeNumerically(">=", 6), "the lab's and the node's network, PID and mount namespaces")
	g.Expect(cgroups).NotTo(BeEmpty())

	g.Expect(syscall.Kill(pid, syscall.SIGKILL)).To(Succeed())
	g.Expect(lab("down")).Error().NotTo(HaveOccurred())

	// A namespace lasts only while a process is in it or a mount pins it.
	for _, member := range members {
		g.Expect(namespacesOf(member)).To(BeEmpty(), "process %s is left", member)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	g.Expect(err).NotTo(HaveOccurred())
	for _, trace := range append(namespaces, dir) {
		g.Expect(string(mounts)).NotTo(ContainSubstring(trace))
	}
	for _, path := range cgroups {
		g.Expect(path).NotTo(BeADirectory())
	}
	g.Expect(filepath.Join(dir, "state")).NotTo(BeADirectory())
	g.Expect(lab("kubectl", "version")).Error().To(MatchError(ContainSubstring("no lab is running")))
}
