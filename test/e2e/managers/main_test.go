//go:build e2e && e2efull

// Package managers runs several managers side by side, on simulated nodes.
package managers

import (
	"context"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// shard is the --watch-filter of the lab's own manager.
const shard = "blue"

var theLab *lab.Lab

func TestMain(m *testing.M) {
	filtered := func(lab.Dir) []string { return []string{"--watch-filter=" + shard} }
	lab.Main(m, lab.Options{Simulated: true, ManagerFlags: filtered}, func(l *lab.Lab) { theLab = l })
}

// site is a cluster of one control-plane node and one worker, alone in its namespace.
type site struct {
	*lab.Cluster
	*WithT
	ctx    context.Context
	t      *testing.T
	before lab.Snapshot
}

func newSite(t *testing.T, namespace string, edit func(*lab.Objects)) *site {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	t.Cleanup(cancel)
	s := &site{WithT: NewWithT(t), ctx: ctx, t: t}
	var err error
	s.Cluster, err = theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: namespace, Name: "c", Version: lab.OldVersion, ControlPlanes: 1, Workers: 1, Edit: edit})
	s.Expect(err).NotTo(HaveOccurred())
	s.before, err = s.Snapshot(ctx)
	s.Expect(err).NotTo(HaveOccurred())
	return s
}

func inShard(name string) func(*lab.Objects) {
	return func(o *lab.Objects) { o.Cluster.Labels[clusterv1.WatchLabel] = name }
}

func (s *site) eventually(actual any) AsyncAssertion {
	return s.Eventually(actual).WithContext(s.ctx).WithPolling(time.Second)
}

func (s *site) request() { s.Expect(s.RequestUpgrade(s.ctx, lab.NewVersion)).To(Succeed()) }

func (s *site) expectUpgradedOnce() {
	s.t.Helper()
	s.Expect(s.WaitForUpgrade(s.ctx, lab.NewVersion, s.t.Logf)).To(Succeed())
	s.eventually(s.CheckUpgraded).WithArguments(s.before, lab.NewVersion).Should(Succeed())
	for _, node := range []string{"cp1", "w1"} {
		s.Expect(s.Host(node).KubeadmUpgrades()).To(HaveLen(1), node)
	}
}

func (s *site) logOf(manager string) string {
	log, err := os.ReadFile(theLab.Dir.Log(manager))
	s.Expect(err).NotTo(HaveOccurred())
	return string(log)
}

// inLog matches a log that speaks of the site.
func (s *site) inLog() OmegaMatcher { return ContainSubstring(`"` + s.Namespace + `/`) }
