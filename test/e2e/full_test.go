//go:build e2e && e2efull

package e2e

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

var controlPlane = []string{"cp1", "cp2", "cp3"}

func TestHighlyAvailableUpgrade(t *testing.T) {
	g := NewWithT(t)
	cluster := createCluster(t, 3, 2)
	ctx := within(t, 50*time.Minute)
	g.Expect(cluster.WriteFile(ctx, "w1", keepsakePath, t.Name())).To(Succeed())
	pod := deployOnePod(t, cluster)
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	startProbe, err := cluster.PrepareAPIProbe(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	t.Log("An unhealthy etcd member holds the upgrade back")
	sick, heal := stopEtcdMember(t, cluster, "cp2")
	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	expectWaitingFor(t, cluster, sick, before)

	t.Log("Once it is healed, the upgrade goes on")
	leader, err := cluster.EtcdLeader(ctx, controlPlane...)
	g.Expect(err).NotTo(HaveOccurred())
	// The balancer has dropped the sick node by now, so whatever fails from here on is the upgrade's doing.
	api, err := startProbe()
	g.Expect(err).NotTo(HaveOccurred())
	heal()
	start := time.Now()
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	t.Logf("The upgrade took %s", time.Since(start).Round(time.Second))
	expectUpgradedInPlace(t, cluster, before)
	expectUnnoticed(t, cluster, api.Stop(), leader)
	g.Expect(cluster.ReadFile(ctx, "w1", keepsakePath)).To(Equal(t.Name()))
	expectDrained(t, cluster, pod)

	t.Log("A new worker joins at the new version")
	editMachineDeployment(t, cluster, func(d *clusterv1.MachineDeployment) { d.Spec.Replicas = new(int32(3)) })
	g.Expect(cluster.WaitSettled(within(t, 5*time.Minute))).To(Succeed())
	g.Expect(cluster.CheckVersion(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.CheckRunning(ctx, "w3", lab.NewVersion)).To(Succeed())
	after, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(before.Lost(after)).To(BeEmpty())
	g.Expect(after.OfKind("MachineSet")).To(HaveLen(1))
}

// expectUnnoticed expects that every control-plane node was restarted once, etcd's leader last, and that a client
// lost no request to it.
func expectUnnoticed(t *testing.T, cluster *lab.Cluster, record probe.Record, first lab.EtcdLeader) {
	t.Helper()
	g, ctx := NewWithT(t), within(t, time.Minute)
	turns, err := cluster.Turns(ctx, controlPlane...)
	g.Expect(err).NotTo(HaveOccurred())
	t.Logf("%s\n%s", record.Summary(), turns.Timeline(record))

	g.Expect(turns).To(HaveEach(HaveField("Method", inplacev1.MethodOneRestart)))
	g.Expect(record.Failed().String()).To(BeEmpty(), "requests failed")
	g.Expect(turns[len(turns)-1].Node).To(Equal(first.Node), "etcd's leader did not go last")
	leader, err := cluster.EtcdLeader(ctx, controlPlane...)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(leader.Term).To(Equal(first.Term+1), "etcd did not have exactly one election")
	g.Expect(cluster.CheckHandedOver(ctx, leader)).To(Succeed())
}

// stopEtcdMember takes a node's etcd away from its kubelet, and returns once the process has ended. At that point
// the Machine's conditions may all still be true, so the manager has to find out for itself.
func stopEtcdMember(t *testing.T, cluster *lab.Cluster, node string) (machine *clusterv1.Machine, heal func()) {
	t.Helper()
	g := NewWithT(t)
	machine, err := cluster.MachineOf(t.Context(), node)
	g.Expect(err).NotTo(HaveOccurred())
	const manifest, aside = "/etc/kubernetes/manifests/etcd.yaml", "/root/etcd.yaml"
	g.Expect(cluster.Exec(t.Context(), node, "mv", manifest, aside)).Error().NotTo(HaveOccurred())
	g.Expect(theLab.Eventually(within(t, 2*time.Minute), func(ctx context.Context) error {
		_, err := cluster.Exec(ctx, node, "sh", "-c", "! pidof etcd")
		return errors.Wrap(err, "etcd still runs")
	})).To(Succeed())
	return machine, func() { g.Expect(cluster.Exec(t.Context(), node, "mv", aside, manifest)).Error().NotTo(HaveOccurred()) }
}

// expectWaitingFor expects an upgrade that names the sick Machine as its reason to wait, and changes nothing.
func expectWaitingFor(t *testing.T, cluster *lab.Cluster, sick *clusterv1.Machine, before lab.Snapshot) {
	t.Helper()
	g := NewWithT(t)
	ctx := within(t, 5*time.Minute)
	g.Eventually(ctx, func(g Gomega) {
		upgrade, err := cluster.ClusterUpgrade(ctx, lab.NewVersion)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(meta.FindStatusCondition(upgrade.Status.Conditions, inplacev1.SucceededCondition)).To(And(
			Not(BeNil()), HaveField("Status", metav1.ConditionFalse), HaveField("Message", ContainSubstring(sick.Name))))
	}).WithPolling(time.Second).Should(Succeed())

	g.Consistently(func(g Gomega) {
		current := &clusterv1.Cluster{}
		g.Expect(theLab.Client.Get(ctx, cluster.Key(""), current)).To(Succeed())
		g.Expect(ptr.Deref(current.Spec.Paused, false)).To(BeFalse(), "the Cluster is paused")
	}, 30*time.Second, time.Second).Should(Succeed())
	for _, node := range before.OfKind("Node") {
		g.Expect(cluster.CheckInstalled(ctx, node.Name, lab.OldVersion)).To(Succeed())
	}
}

var webLabels = map[string]string{"app": "web"}

// deployOnePod creates a Deployment and returns its only pod, running on a worker.
func deployOnePod(t *testing.T, cluster *lab.Cluster) corev1.Pod {
	t.Helper()
	NewWithT(t).Expect(cluster.Workload.Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: webLabels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: webLabels},
				Spec: corev1.PodSpec{
					TerminationGracePeriodSeconds: new(int64(1)),
					Containers:                    []corev1.Container{{Name: "web", Image: artifacts.BusyboxImage, Command: []string{"httpd", "-f"}}},
				},
			},
		},
	})).To(Succeed())
	return runningPod(t, cluster)
}

func runningPod(t *testing.T, cluster *lab.Cluster) corev1.Pod {
	t.Helper()
	ctx := within(t, 2*time.Minute)
	pods := &corev1.PodList{}
	NewWithT(t).Eventually(ctx, func(g Gomega) {
		g.Expect(cluster.Workload.List(ctx, pods, client.MatchingLabels(webLabels))).To(Succeed())
		g.Expect(pods.Items).To(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))
	}).WithPolling(time.Second).Should(Succeed())
	return pods.Items[0]
}

// expectDrained expects that a pod was evicted and that a successor went to another node. That one may have
// been drained in its turn, so the evidence is the scheduler's event.
func expectDrained(t *testing.T, cluster *lab.Cluster, first corev1.Pod) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(runningPod(t, cluster).UID).NotTo(Equal(first.UID), "the pod was never evicted")
	events := &corev1.EventList{}
	g.Expect(cluster.Workload.List(t.Context(), events, client.InNamespace(first.Namespace))).To(Succeed())
	g.Expect(events.Items).To(ContainElement(And(
		HaveField("InvolvedObject.Name", HavePrefix(first.GenerateName)),
		HaveField("Reason", "Scheduled"),
		HaveField("Message", Not(HaveSuffix(" to "+first.Spec.NodeName))),
	)), "no pod went to another node than %s", first.Spec.NodeName)
}
