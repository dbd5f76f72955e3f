//go:build e2e && e2efull

package availability

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

// TestProbesSeeFaults shows that a probe which reports nothing could have reported something.
func TestProbesSeeFaults(t *testing.T) {
	cluster := createCluster(t, 1, 2)

	t.Run("an application without pods", func(t *testing.T) {
		g, ctx := NewWithT(t), within(t, 5*time.Minute)
		web, err := cluster.DeployWeb(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		pods, inDefault := &corev1.PodList{}, client.InNamespace(metav1.NamespaceDefault)
		g.Expect(cluster.Workload.List(ctx, pods, inDefault)).To(Succeed())
		g.Expect(pods.Items).To(ConsistOf(HaveField("Spec.NodeName", "w1"), HaveField("Spec.NodeName", "w2")))

		load := web.StartProbe(ctx)
		expectQuiet(t, load)
		g.Expect(cluster.Workload.DeleteAllOf(ctx, &appsv1.Deployment{}, inDefault)).To(Succeed())
		g.Eventually(ctx, func() probe.Record { return load.Record().Failed() }).WithPolling(time.Second).ShouldNot(BeEmpty())
		t.Log(load.Stop().Summary())
	})

	t.Run("a denial", func(t *testing.T) {
		g, ctx := NewWithT(t), within(t, 2*time.Minute)
		api, err := cluster.StartAPIProbe(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		expectQuiet(t, api)
		binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: lab.APIProbeName}}
		g.Expect(cluster.Workload.Delete(ctx, binding)).To(Succeed())
		g.Eventually(ctx, func() probe.Record { return api.Record().Failed() }).WithPolling(time.Second).ShouldNot(BeEmpty())
		failed := api.Stop().Failed()
		t.Log(failed[0])
		g.Expect(failed).To(HaveEach(And(HaveField("Err", Satisfy(probe.Denied)), HaveField("Retried", BeNil()))))
	})

	t.Run("an address that nobody holds", func(t *testing.T) {
		g, ctx := NewWithT(t), within(t, 5*time.Minute)
		api, err := cluster.StartAPIProbe(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		stopFollowing := cluster.FollowVirtualIP(ctx, "cp1")
		expectQuiet(t, api)

		const manifest, aside = "/etc/kubernetes/manifests/kube-vip.yaml", "/root/kube-vip.yaml"
		g.Expect(cluster.Exec(ctx, "cp1", "mv", manifest, aside)).Error().NotTo(HaveOccurred())
		g.Eventually(ctx, func() probe.Record { return api.Record().Failed() }).WithPolling(time.Second).ShouldNot(BeEmpty())
		restored := time.Now()
		g.Expect(cluster.Exec(ctx, "cp1", "mv", aside, manifest)).Error().NotTo(HaveOccurred())
		g.Eventually(ctx, func() probe.Record {
			return api.Record().Where(func(s probe.Sample) bool { return s.Err == nil && s.Start.After(restored) })
		}).WithPolling(time.Second).ShouldNot(BeEmpty())

		record := api.Stop()
		tenures, err := stopFollowing()
		g.Expect(err).NotTo(HaveOccurred())
		t.Log(record.Summary(), tenures)
		g.Expect(tenures).To(HaveExactElements(heldBy("cp1"), heldBy(), heldBy("cp1")))
		g.Expect(record.Outages().Longest()).To(BeNumerically(">", tenures[1].Duration()-time.Second))
	})
}

// expectQuiet waits for fifty requests, and expects that none failed.
func expectQuiet(t *testing.T, p *probe.Probe) {
	t.Helper()
	g := NewWithT(t)
	g.Eventually(within(t, time.Minute), func() int { return len(p.Record()) }).WithPolling(time.Second).Should(BeNumerically(">=", 50))
	g.Expect(p.Record().Failed().String()).To(BeEmpty())
}

func heldBy(nodes ...string) OmegaMatcher { return HaveField("Holders", ConsistOf(nodes)) }
