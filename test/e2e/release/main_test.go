//go:build e2e && e2efull

// Package release installs the product the ways that users do, and upgrades real nodes with the result.
// It needs root on Linux.
package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sandbox"
)

// suppliesVariable tells the process inside the lab where the one outside has left the supplies.
const suppliesVariable = "INPLACE_RELEASE_SUPPLIES"

var (
	theLab      *lab.Lab
	theSupplies supplies
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
	}
	os.Exit(code)
}

func runTests(m *testing.M) (int, error) {
	options := lab.Options{WithoutManager: true}
	if _, inside := sandbox.Inside(); !inside {
		if err := options.CheckHost(); err != nil {
			return 1, err
		}
		dir, err := os.MkdirTemp("", "inplace-release-")
		if err != nil {
			return 1, err
		}
		defer os.RemoveAll(dir)
		if err := supplies(dir).prepare(context.Background()); err != nil {
			return 1, err
		}
		if err := os.Setenv(suppliesVariable, dir); err != nil {
			return 1, err
		}
	}
	return lab.Run(options, func(_ context.Context, l *lab.Lab) error {
		theLab, theSupplies = l, supplies(os.Getenv(suppliesVariable))
		if m.Run() != 0 {
			return errors.New("tests failed")
		}
		return nil
	}), nil
}

// within returns a context that ends after timeout, or with the test.
func within(t *testing.T, timeout time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}

// eventually ends the test unless check comes to pass.
func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	NewWithT(t).Expect(theLab.Eventually(within(t, 5*time.Minute), check)).To(Succeed())
}

// output runs a command and ends the test unless it succeeds.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := process.Output(cmd)
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), out)
	return out
}

func kubectl(t *testing.T, kubeconfig string, args ...string) string {
	t.Helper()
	return output(t, exec.CommandContext(t.Context(), theLab.Dir.Binary("kubectl"),
		append([]string{"--kubeconfig", kubeconfig, "--cache-dir", t.TempDir()}, args...)...))
}

// createCluster returns a cluster of one node.
func createCluster(t *testing.T, name, version string, edit func(*lab.Objects)) *lab.Cluster {
	t.Helper()
	cluster, err := theLab.CreateCluster(within(t, 15*time.Minute), lab.ClusterSpec{
		Namespace: name, Name: name, Version: version, ControlPlanes: 1, Edit: edit,
	})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return cluster
}

// upgradeInPlace annotates a cluster, and holds the outcome to the promises.
func upgradeInPlace(t *testing.T, cluster *lab.Cluster) {
	t.Helper()
	g, ctx := NewWithT(t), within(t, 20*time.Minute)
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(before.OfKind("Node")).To(ContainElement(HaveField("Version", lab.OldVersion)))

	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	eventually(t, func(ctx context.Context) error { return cluster.CheckUpgraded(ctx, before, lab.NewVersion) })
}
