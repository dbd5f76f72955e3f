//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/transporttest"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/registry"
)

var (
	ours        = client.HasLabels{pod.Label}
	othersTaint = corev1.Taint{Key: "example.com/maintenance", Effect: corev1.TaintEffectNoExecute}
)

func TestUpgradeByPod(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	cluster := createClusterFrom(t, lab.ClusterSpec{ControlPlanes: 1, Workers: 1, Transport: lab.Pod, Edit: func(o *lab.Objects) {
		o.RestrictPodSecurity()
		o.Policy.Spec.Access.Pod = &inplacev1.PodAccess{Image: artifacts.PrivateAgentImage}
	}})
	ctx := within(t, 30*time.Minute)
	expectRestricted(t, cluster)
	editWorker(t, cluster, func(spec *corev1.NodeSpec) { spec.Unschedulable, spec.Taints = true, append(spec.Taints, othersTaint) })
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	t.Run("shared behaviours", func(t *testing.T) {
		transporttest.Run(t, func(t *testing.T) transporttest.Node {
			t.Helper()
			return workerByPod(t, cluster)
		})
		g := NewWithT(t)
		expectNone(t.Context(), g, cluster, &corev1.PodList{}, &corev1.SecretList{})
		g.Expect(pod.CleanUp(t.Context(), cluster.WorkloadConfig)).To(Succeed())
	})

	t.Log("Without its pull secret, the image stalls the upgrade before anything is changed")
	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	expectStalledByImage(t, cluster)

	t.Log("With it, the upgrade goes on")
	addPullSecret(t, cluster)
	start := time.Now()
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	t.Logf("The upgrade took %s", time.Since(start).Round(time.Second))

	editWorker(t, cluster, func(spec *corev1.NodeSpec) {
		g.Expect(spec.Unschedulable).To(BeTrue(), "somebody else's cordon was lifted")
		g.Expect(spec.Taints).To(ContainElement(HaveField("Key", othersTaint.Key)))
		spec.Unschedulable, spec.Taints = false, nil
	})
	expectUpgradedInPlace(t, cluster, before)
	g.Eventually(func(g Gomega) {
		expectNone(ctx, g, cluster, &corev1.PodList{}, &corev1.SecretList{}, &corev1.NamespaceList{})
	}, 2*time.Minute, time.Second).Should(Succeed())
}

// workerByPod returns w1 as the suite of all transports needs it.
func workerByPod(t *testing.T, cluster *lab.Cluster) transporttest.Node {
	t.Helper()
	ctx, pods := t.Context(), corev1client.NewForConfigOrDie(cluster.WorkloadConfig).Pods(pod.Namespace)
	return transporttest.Node{
		Name: "w1", SourceHost: node.Gateway,
		Transport:  pod.New(pod.Config{Cluster: cluster.WorkloadConfig, NodeName: "w1", Image: artifacts.AgentImage}),
		Disconnect: func() error { return pods.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}) },
		Visible: func() (string, error) {
			g := NewWithT(t)
			list, err := pods.List(ctx, metav1.ListOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(list.Items).To(HaveLen(1))
			spec, err := json.Marshal(list)
			g.Expect(err).NotTo(HaveOccurred())
			log, err := pods.GetLogs(list.Items[0].Name, &corev1.PodLogOptions{}).DoRaw(ctx)
			g.Expect(err).NotTo(HaveOccurred())
			processes, err := cluster.Exec(ctx, "w1", "ps", "axeww")
			return string(spec) + string(log) + processes, err
		},
	}
}

// expectRestricted shows that the cluster refuses an ordinary pod.
func expectRestricted(t *testing.T, cluster *lab.Cluster) {
	t.Helper()
	NewWithT(t).Eventually(func() error {
		return cluster.Workload.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "ordinary"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "sh", Image: artifacts.BusyboxImage}}},
		}, client.DryRunAll)
	}, time.Minute, time.Second).Should(MatchError(ContainSubstring(`violates PodSecurity "restricted`)))
}

func expectStalledByImage(t *testing.T, cluster *lab.Cluster) {
	t.Helper()
	g, ctx := NewWithT(t), within(t, 5*time.Minute)
	g.Eventually(ctx, func(g Gomega) {
		upgrade, err := cluster.ClusterUpgrade(ctx, lab.NewVersion)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(meta.FindStatusCondition(upgrade.Status.Conditions, inplacev1.StalledCondition)).To(And(
			Not(BeNil()), HaveField("Status", metav1.ConditionTrue), HaveField("Reason", string(transport.ImageUnavailable)),
			HaveField("Message", ContainSubstring(artifacts.PrivateAgentImage))))
	}).WithPolling(time.Second).Should(Succeed())

	current := &clusterv1.Cluster{}
	g.Expect(theLab.Client.Get(ctx, cluster.Key(""), current)).To(Succeed())
	g.Expect(ptr.Deref(current.Spec.Paused, false)).To(BeFalse(), "the Cluster is paused")
	g.Expect(cluster.CheckVersion(ctx, lab.OldVersion)).To(Succeed())
	for _, name := range []string{"cp1", "w1"} {
		g.Expect(cluster.CheckInstalled(ctx, name, lab.OldVersion)).To(Succeed())
	}
}

func addPullSecret(t *testing.T, cluster *lab.Cluster) {
	t.Helper()
	g := NewWithT(t)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "registry", Labels: map[string]string{inplacev1.CredentialsLabel: "true"}},
		Type:       corev1.SecretTypeDockerConfigJson,
		Data:       map[string][]byte{corev1.DockerConfigJsonKey: registry.PullSecret()},
	}
	g.Expect(theLab.Client.Create(t.Context(), secret)).To(Succeed())
	policy := cluster.Created.Policy.DeepCopy()
	policy.Spec.Access.Pod.ImagePullSecrets = []inplacev1.SecretName{inplacev1.SecretName(secret.Name)}
	g.Expect(theLab.Client.Patch(t.Context(), policy, client.MergeFrom(cluster.Created.Policy))).To(Succeed())
}

func editWorker(t *testing.T, cluster *lab.Cluster, edit func(*corev1.NodeSpec)) {
	t.Helper()
	g := NewWithT(t)
	worker := &corev1.Node{}
	g.Expect(cluster.Workload.Get(t.Context(), client.ObjectKey{Name: "w1"}, worker)).To(Succeed())
	patch := client.MergeFrom(worker.DeepCopy())
	edit(&worker.Spec)
	g.Expect(cluster.Workload.Patch(t.Context(), worker, patch)).To(Succeed())
}

// expectNone expects that the transport has left no object of these kinds.
func expectNone(ctx context.Context, g Gomega, cluster *lab.Cluster, kinds ...client.ObjectList) {
	for _, list := range kinds {
		g.Expect(cluster.Workload.List(ctx, list, ours)).To(Succeed())
		g.Expect(meta.LenList(list)).To(BeZero(), "left in %T", list)
	}
}
