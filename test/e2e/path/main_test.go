//go:build e2e && e2efull

// Package path takes real nodes over several minors.
package path

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const v30, v31, v32, v33, v34 = "v1.30.3", "v1.31.4", "v1.32.3", lab.OldVersion, lab.NewVersion

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Versions: []string{v30, v31, v32, v33, v34}}, func(l *lab.Lab) { theLab = l })
}

// site is a test's own cluster, which starts at v1.30.
type site struct {
	*lab.Cluster
	*WithT
	t      *testing.T
	ctx    context.Context
	before lab.Snapshot
}

func newSite(t *testing.T, workers int32) *site {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Minute)
	t.Cleanup(cancel)
	s := &site{WithT: NewWithT(t), t: t, ctx: ctx}
	var err error
	s.Cluster, err = theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: strings.ToLower(t.Name()), Name: "edge", Version: v30, ControlPlanes: 1, Workers: workers})
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		s.Expect(s.Delete(ctx)).To(Succeed())
	})
	s.before, err = s.Snapshot(ctx)
	s.Expect(err).NotTo(HaveOccurred())
	return s
}

func (s *site) submit(name string, spec inplacev1.ClusterUpgradeSpec) *inplacev1.ClusterUpgrade {
	s.t.Helper()
	spec.ClusterName = s.Name
	upgrade := &inplacev1.ClusterUpgrade{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}, Spec: spec}
	s.Expect(theLab.Client.Create(s.ctx, upgrade)).To(Succeed())
	return upgrade
}

// wayOf returns the versions to which the node was upgraded, one after another.
func (s *site) wayOf(node string) (way []string) {
	s.t.Helper()
	upgrades, err := s.MachineUpgrades(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	for _, m := range upgrades {
		if m.Spec.NodeName == node && m.Status.NodeChanged {
			way = append(way, m.Spec.Version)
		}
	}
	slices.Sort(way)
	return way
}

// expectUpgraded holds the cluster to every promise about the outcome.
func (s *site) expectUpgraded() {
	s.t.Helper()
	for _, node := range s.before.OfKind("Node") {
		s.Expect(s.CheckRunning(s.ctx, node.Name, v34)).To(Succeed())
		s.Expect(s.CheckInstalled(s.ctx, node.Name, v34)).To(Succeed())
	}
	s.Expect(theLab.Consistently(s.ctx, time.Minute, func(ctx context.Context) error { return s.CheckNothingReplaced(ctx, s.before) })).To(Succeed())
	s.Expect(s.CheckUpgraded(s.ctx, s.before, v34)).To(Succeed())
	for _, node := range s.before.OfKind("Node") {
		s.Expect(s.CheckProcess(s.ctx, node.Name, "kube-proxy", v34)).To(Succeed())
	}
}
