//go:build e2e && e2efull

// Package addons changes CoreDNS on real nodes. Every CoreDNS tag in the lab holds the same binary, so it shows the
// rollout and the agreement with KCP, and nothing of the differences between CoreDNS's releases. It needs root on Linux.
package addons

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

// The lab has the tags of its kubeadms: v1.11.3 of 1.32, v1.12.0 of 1.33 and v1.12.1 of 1.34.
const (
	first, second, third = "v1.32.3", "v1.33.4", "v1.34.3"
	repository           = "registry.k8s.io/coredns/coredns:"
)

// What an operator has put into the Corefile.
const ownSetting, ownComment = "cache 17", "# Tuned for this site."

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Versions: []string{first, second, third}}, func(l *lab.Lab) { theLab = l })
}

type cluster struct {
	*lab.Cluster
	ctx     context.Context
	catalog *inplacev1.ReleaseCatalog
	before  lab.Snapshot
}

// Each subtest starts where the last one ended.
func TestCoreDNSFollowsTheRelease(t *testing.T) {
	g := NewWithT(t)
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Minute)
	defer cancel()
	created, err := theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: "addons", Name: "c", Version: first, ControlPlanes: 1, Workers: 1})
	g.Expect(err).NotTo(HaveOccurred())
	c := &cluster{Cluster: created, ctx: ctx, catalog: &inplacev1.ReleaseCatalog{
		ObjectMeta: metav1.ObjectMeta{Namespace: created.Namespace, Name: "releases"},
		Spec:       inplacev1.ReleaseCatalogSpec{Releases: []inplacev1.Release{{Version: first}}},
	}}
	g.Expect(theLab.Client.Create(ctx, c.catalog)).To(Succeed())
	g.Eventually(c.expectRolledOut, 5*time.Minute, time.Second).WithArguments("v1.11.3").Should(Succeed())
	c.before, err = c.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	_ = t.Run("a downgrade is refused, and a later tag needs no turn", c.sameVersion) &&
		t.Run("a tag that kubeadm would refuse outlasts a new version", c.newVersion) &&
		t.Run("a release without one goes back to kubeadm's", c.backToKubeadm)
}

func (c *cluster) sameVersion(t *testing.T) {
	g := NewWithT(t)
	c.list(g, first, "v1.11.1")
	c.request(g, "same", first)
	g.Eventually(func(g Gomega) {
		upgrade, err := c.ClusterUpgrade(c.ctx, first)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(upgrade.Status.Findings).To(ContainElement(And(HaveField("Check", "CoreDNSImageRefused"), HaveField("Severity", "Error"))))
	}, 2*time.Minute, time.Second).Should(Succeed())
	c.expectPinned(g, "")

	edited := c.editCorefile(g)
	c.list(g, first, "v1.12.1")
	g.Expect(c.WaitForUpgrade(c.ctx, first, t.Logf)).To(Succeed())
	c.expectRolledOut(g, "v1.12.1")
	c.expectMigrated(g, edited)
	c.expectPinned(g, "v1.12.1")
	g.Expect(c.MachineUpgrades(c.ctx)).To(BeEmpty())
	c.expectToResolve(g, "same")
	c.expectAtRest(g)
}

// newVersion has a kubeadm whose own CoreDNS is older than the running one.
func (c *cluster) newVersion(t *testing.T) {
	g := NewWithT(t)
	c.list(g, second, "v1.12.1")
	c.request(g, "new", second)
	g.Expect(c.WaitForUpgrade(c.ctx, second, t.Logf)).To(Succeed())
	c.expectRolledOut(g, "v1.12.1")
	c.expectPinned(g, "v1.12.1")

	var kubeProxy appsv1.DaemonSet
	g.Expect(c.Workload.Get(c.ctx, system("kube-proxy"), &kubeProxy)).To(Succeed())
	g.Expect(kubeProxy.Spec.Template.Spec.Containers[0].Image).To(HaveSuffix(":" + second))
	g.Expect(kubeProxy.Status).To(And(HaveField("UpdatedNumberScheduled", BeEquivalentTo(2)), HaveField("NumberAvailable", BeEquivalentTo(2))))
}

func (c *cluster) backToKubeadm(t *testing.T) {
	g := NewWithT(t)
	c.list(g, third, "")
	c.request(g, "back", third)
	g.Expect(c.WaitForUpgrade(c.ctx, third, t.Logf)).To(Succeed())
	c.expectRolledOut(g, "v1.12.1")
	c.expectPinned(g, "")
	c.expectToResolve(g, "back")
	c.expectAtRest(g)
}

func (c *cluster) list(g Gomega, version, tag string) {
	release := fmt.Sprintf(`{"version": %q}`, version)
	if tag != "" {
		release = fmt.Sprintf(`{"version": %q, "coreDNS": {"imageTag": %q}}`, version, tag)
	}
	g.Expect(theLab.Client.Patch(c.ctx, c.catalog, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"releases": [%s]}}`, release)))).To(Succeed())
}

func (c *cluster) request(g Gomega, name, version string) {
	g.Expect(theLab.Client.Create(c.ctx, &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name},
		Spec:       inplacev1.ClusterUpgradeSpec{ClusterName: c.Name, Version: version},
	})).To(Succeed())
}

// editCorefile adds a setting, which a migration keeps, and a comment, which it drops. It returns the new text.
func (c *cluster) editCorefile(g Gomega) string {
	var config corev1.ConfigMap
	g.Expect(c.Workload.Get(c.ctx, system("coredns"), &config)).To(Succeed())
	config.Data["Corefile"] = ownComment + "\n" + strings.Replace(config.Data["Corefile"], "cache 30", ownSetting, 1)
	g.Expect(c.Workload.Update(c.ctx, &config)).To(Succeed())
	return config.Data["Corefile"]
}

func (c *cluster) expectMigrated(g Gomega, from string) {
	var config corev1.ConfigMap
	g.Expect(c.Workload.Get(c.ctx, system("coredns"), &config)).To(Succeed())
	g.Expect(config.Data).To(HaveKeyWithValue("Corefile-backup", from))
	g.Expect(config.Data["Corefile"]).To(And(ContainSubstring(ownSetting), Not(ContainSubstring(ownComment))))
}

// expectRolledOut goes by the pods, of which the Deployment's status may lag behind.
func (c *cluster) expectRolledOut(g Gomega, tag string) {
	var pods corev1.PodList
	g.Expect(c.Workload.List(c.ctx, &pods, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{"k8s-app": "kube-dns"})).To(Succeed())
	var staying []string
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp.IsZero() {
			g.Expect(pod.Status.Conditions).To(ContainElement(And(HaveField("Type", corev1.PodReady), HaveField("Status", corev1.ConditionTrue))), pod.Name)
			staying = append(staying, pod.Spec.Containers[0].Image)
		}
	}
	g.Expect(staying).To(ConsistOf(repository+tag, repository+tag))
}

// expectPinned expects KCP and kubeadm's ConfigMap to agree on the tag, or on having none.
func (c *cluster) expectPinned(g Gomega, tag string) {
	var (
		kcp    controlplanev1.KubeadmControlPlane
		config corev1.ConfigMap
	)
	g.Expect(theLab.Client.Get(c.ctx, client.ObjectKeyFromObject(c.Created.ControlPlane), &kcp)).To(Succeed())
	g.Expect(c.Workload.Get(c.ctx, system("kubeadm-config"), &config)).To(Succeed())
	g.Expect(kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS.ImageTag).To(Equal(tag))
	if tag == "" {
		g.Expect(kcp.Annotations[inplacev1.CoreDNSAnnotation]).NotTo(ContainSubstring("imageTag"))
		g.Expect(config.Data["ClusterConfiguration"]).NotTo(ContainSubstring("imageTag: v1.1"))
	} else {
		g.Expect(config.Data["ClusterConfiguration"]).To(ContainSubstring("imageTag: " + tag))
	}
}

// expectToResolve asks from a pod, through the Service. On the node's network, that needs no filtering on the host's bridges.
func (c *cluster) expectToResolve(g Gomega, name string) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "lookup-" + name},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, HostNetwork: true, DNSPolicy: corev1.DNSClusterFirstWithHostNet, Containers: []corev1.Container{{
			Name: "lookup", Image: artifacts.BusyboxImage, Command: []string{"nslookup", "-type=a", "kubernetes.default.svc.cluster.local."},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}}},
	}
	g.Expect(c.Workload.Create(c.ctx, pod)).To(Succeed())
	g.Eventually(func() (corev1.PodPhase, error) {
		err := c.Workload.Get(c.ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase, err
	}, 3*time.Minute, time.Second).Should(BeElementOf(corev1.PodSucceeded, corev1.PodFailed))
	g.Expect(pod.Status.Phase).To(Equal(corev1.PodSucceeded), "%v", pod.Status.ContainerStatuses)
	g.Expect(c.Workload.Delete(c.ctx, pod)).To(Succeed())
}

func (c *cluster) expectAtRest(g Gomega) {
	g.Expect(c.WaitSettled(c.ctx)).To(Succeed())
	g.Expect(c.CheckNothingReplaced(c.ctx, c.before)).To(Succeed())
}

func system(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}
}
