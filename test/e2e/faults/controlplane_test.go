//go:build e2e && e2efull

package faults

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

func TestControlPlaneThatDoesNotStart(t *testing.T) {
	c := newChain(t, lab.ClusterSpec{Name: "components", ControlPlanes: 1})
	early := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "before-the-snapshot"}}
	NewWithT(t).Expect(c.Workload.Create(t.Context(), early)).To(Succeed())

	c.then("a new etcd that never serves gives way to the old one and its data", func(l *link) {
		repair := l.inflicted(l.BreakEtcd(l.ctx, "cp1", lab.NewVersion))
		l.setMachineTimeout(failingTimeout)
		l.request()
		status := l.expectRolledBack("cp1", "etcd", "failed to open database")
		l.also(status.Warnings).NotTo(haveWarning(job.EtcdKept))
		l.expectAt("cp1", lab.OldVersion)
		l.expectReleased()
		repair()
	})

	c.then("a new API server that does not start is rolled back, and the new etcd is kept", func(l *link) {
		repair := l.inflicted(l.BreakAPIServer(l.ctx, "cp1", lab.NewVersion))
		l.retry("cp1")
		status := l.expectRolledBack("cp1", "kube-apiserver", artifacts.UnknownFeatureGate)
		l.also(status.Warnings).To(haveWarning(job.EtcdKept))
		l.also(l.CheckRunningWithEtcdOf(l.ctx, "cp1", lab.OldVersion, lab.NewVersion)).To(Succeed())
		l.also(l.checkClusterWide(l.ctx, lab.OldVersion)).To(Succeed())
		l.expectReleased()
		repair()
	})

	c.then("after the fix a retry succeeds", func(l *link) {
		l.setMachineTimeout(ampleTimeout)
		l.retry("cp1")
		l.expectUpgraded()
		l.also(l.Exec(l.ctx, "cp1", "ls", wire.StateDir+"/snapshots")).To(Equal("before-v1.34.3.db\nbefore-v1.34.3.retry.db\n"))
	})

	c.then("the documented commands restore the snapshot", func(l *link) {
		late := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "after-the-snapshot"}}
		l.must(l.Workload.Create(l.ctx, late))
		recipe, err := theLab.Recipe("Restoring a cluster of one member")
		l.must(err)
		l.Expect(l.Exec(l.ctx, "cp1", "bash", "-c", recipe)).Error().NotTo(HaveOccurred())

		// The one case in which writes are lost, which also shows that the writer would tell.
		l.Expect(l.writer.ReadBack(l.ctx)).To(MatchError(ContainSubstring("acknowledged writes are lost")))
		c.writer = c.StartWriter(t.Context())
		l.Expect(l.Workload.Get(l.ctx, client.ObjectKeyFromObject(early), early)).To(Succeed())
		l.Expect(l.Workload.Get(l.ctx, client.ObjectKeyFromObject(late), late)).To(MatchError(apierrors.IsNotFound, "is not found"))
		l.eventually(func(ctx context.Context) error { return l.checkClusterWide(ctx, lab.NewVersion) })
		l.eventually(func(ctx context.Context) error { return l.CheckUpgraded(ctx, l.before, lab.NewVersion) })
		l.expectAt("cp1", lab.NewVersion)
	})
}
