//go:build e2e && e2efull

// Package certificates renews certificates and changes SANs on real nodes, through the whole product. It needs root on Linux.
package certificates

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const day = 24 * time.Hour

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Versions: []string{lab.OldVersion}}, func(l *lab.Lab) { theLab = l })
}

// site is a cluster whose policy keeps its certificates.
type site struct {
	*WithT
	*lab.Cluster
	t      *testing.T
	ctx    context.Context
	nodes  []string
	before lab.Snapshot
	// last is the ClusterUpgrade that was last waited for.
	last string
}

func newSite(t *testing.T, nodes ...string) *site {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	t.Cleanup(cancel)
	s := &site{WithT: NewWithT(t), t: t, ctx: ctx, nodes: nodes}
	s.SetDefaultEventuallyTimeout(3 * time.Minute)
	s.SetDefaultEventuallyPollingInterval(time.Second)
	var err error
	s.Cluster, err = theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: strings.ToLower(t.Name()), Name: "certs", Version: lab.OldVersion, ControlPlanes: int32(len(nodes)),
		Edit: func(o *lab.Objects) {
			o.Policy.Spec.Certificates = &inplacev1.CertificatePolicy{}
			if len(nodes) > 1 {
				o.ControlPlane.Spec.Rollout.Before.CertificatesExpiryDays = 7
			}
		},
	})
	s.must(err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		s.must(s.Delete(ctx))
	})
	s.before, err = s.Snapshot(ctx)
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	s.Expect(err).NotTo(HaveOccurred())
}

func (s *site) machine(node string) *clusterv1.Machine {
	s.t.Helper()
	machine, err := s.MachineOf(s.ctx, node)
	s.must(err)
	return machine
}

func (s *site) patch(object client.Object, format string, args ...any) {
	s.t.Helper()
	s.must(theLab.Client.Patch(s.ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

// inspect spares the wait for the daily visit.
func (s *site) inspect() {
	s.t.Helper()
	for _, node := range s.nodes {
		s.Eventually(func() map[string]string { return s.machine(node).Annotations }).Should(HaveKey(inplacev1.CertificatesAnnotation))
		s.patch(s.machine(node), `{"metadata": {"annotations": {%q: null}}}`, inplacev1.CertificatesAnnotation)
	}
}

// awaitUpkeep waits for the manager to make a ClusterUpgrade by itself, and for that to succeed with no Machine replaced.
func (s *site) awaitUpkeep() {
	s.t.Helper()
	var upgrade *inplacev1.ClusterUpgrade
	s.Eventually(func() (_ *inplacev1.ClusterUpgrade, err error) {
		upgrade, err = s.ClusterUpgrade(s.ctx, lab.OldVersion)
		return upgrade, err
	}).Should(And(HaveField("Name", Not(Equal(s.last))), HaveField("Spec.Only", inplacev1.ScopeCertificates)))
	s.last = upgrade.Name
	s.must(s.WaitForUpgrade(s.ctx, lab.OldVersion, s.t.Logf))
	s.must(s.WaitSettled(s.ctx))
	s.must(s.CheckNothingReplaced(s.ctx, s.before))
}

// processes returns the IDs of a node's processes by that name.
func (s *site) processes(node, name string) string {
	s.t.Helper()
	ids, err := s.Exec(s.ctx, node, "pidof", name)
	s.must(err)
	return ids
}
