//go:build e2e && e2efull

package release

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

func TestChecksumsCoverEveryFileOfTheRelease(t *testing.T) {
	g := NewWithT(t)
	entries, err := os.ReadDir(theSupplies.path(firstRelease))
	g.Expect(err).NotTo(HaveOccurred())
	var want []string
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name() != "checksums.txt" {
			want = append(want, checksum(t, theSupplies.path(firstRelease, entry.Name()))+"  "+entry.Name())
		}
	}
	listed, err := os.ReadFile(theSupplies.path(firstRelease, "checksums.txt"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Split(strings.TrimSpace(string(listed)), "\n")).To(ConsistOf(want))
}

// Each set of binaries upgrades a worker that is a minor behind its control plane, over SSH, with the agent
// that lies beside the manager.
func TestBinariesUpgradeOutsideTheCheckout(t *testing.T) {
	commit, err := os.ReadFile(theSupplies.path("commit"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	// The lab's management cluster has no nodes, so the Deployment stays idle.
	kubectl(t, theLab.Dir.Kubeconfig(), "apply", "--server-side", "--force-conflicts", "-k", filepath.Join(checkout, "config/default"))
	cluster := createCluster(t, "binaries", lab.NewVersion, nil)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		NewWithT(t).Expect(cluster.Delete(ctx)).To(Succeed())
	})

	const platform = "-linux-" + runtime.GOARCH
	for _, set := range []struct{ name, dir, manager, agent, plugin, version string }{
		{"release", firstRelease, "manager" + platform, "inplace-agent" + platform, "clusterctl-inplace" + platform, firstRelease},
		{"go-install", "gobin", "cluster-api-inplace", "inplace-agent", "clusterctl-inplace", moduleVersion(t, string(commit))},
	} {
		t.Run(set.name, func(t *testing.T) {
			g, ctx := NewWithT(t), within(t, 20*time.Minute)
			command := func(name string, args ...string) *exec.Cmd {
				cmd := exec.CommandContext(ctx, theSupplies.path(set.dir, name), args...)
				cmd.Dir = t.TempDir()
				return cmd
			}
			g.Expect(output(t, command(set.manager, "--version"))).To(ContainSubstring(set.version))
			g.Expect(output(t, command(set.agent, "version"))).To(ContainSubstring(set.version))
			g.Expect(output(t, command(set.plugin, "version"))).To(ContainSubstring(set.version))

			worker, err := cluster.AddMachine(ctx, set.name, lab.OldVersion)
			g.Expect(err).NotTo(HaveOccurred())
			manager, err := process.Start(command(set.manager, "--kubeconfig", managerKubeconfig(t), "--health-addr=0", "--diagnostics-address=0"),
				theLab.Dir.Log("manager-"+set.name))
			g.Expect(err).NotTo(HaveOccurred())
			defer manager.Kill()

			upgradeInPlace(t, cluster)
			g.Expect(manager.Err()).To(Succeed())
			g.Expect(theLab.Client.Get(ctx, client.ObjectKeyFromObject(worker), worker)).To(Succeed())
			g.Expect(agentsOn(t, cluster, worker.Status.NodeRef.Name)).To(ContainSubstring(checksum(t, theSupplies.path(set.dir, set.agent))))
			g.Expect(output(t, command(set.plugin, "status", cluster.Name, "-n", cluster.Namespace, "--kubeconfig", theLab.Dir.Kubeconfig()))).
				To(MatchRegexp(lab.NewVersion + ` +Succeeded`))

			// So that the next set cannot pass on this one's record.
			kubectl(t, theLab.Dir.Kubeconfig(), "delete", "clusterupgrades,machineupgrades", "--all", "-n", cluster.Namespace)
		})
	}
}

// moduleVersion returns what the version of a commit must contain: its tag, or else the start of its hash.
func moduleVersion(t *testing.T, commit string) string {
	t.Helper()
	tags := strings.Fields(output(t, exec.Command("git", "-C", theSupplies.path("clone.git"), "tag", "--sort=-version:refname", "--points-at", commit, "v*")))
	return append(tags, commit[:12])[0]
}

// managerKubeconfig returns the path of a kubeconfig with the shipped ServiceAccount's rights and no more.
func managerKubeconfig(t *testing.T) string {
	t.Helper()
	g := NewWithT(t)
	token := kubectl(t, theLab.Dir.Kubeconfig(), "create", "token", lab.ManagerServiceAccount, "-n", lab.ManagerNamespace)
	config, err := clientcmd.LoadFromFile(theLab.Dir.Kubeconfig())
	g.Expect(err).NotTo(HaveOccurred())
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(token)}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())
	return path
}

// agentsOn returns the checksums of the agents that were delivered to a node.
func agentsOn(t *testing.T, cluster *lab.Cluster, node string) string {
	t.Helper()
	sums, err := cluster.Exec(t.Context(), node, "find", wire.AgentsDir, "-type", "f", "-exec", "sha256sum", "{}", "+")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return sums
}

func checksum(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return fmt.Sprintf("%x", sha256.Sum256(content))
}
