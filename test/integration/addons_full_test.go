//go:build e2efull

package integration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// foretold returns the hops of a dry run that nothing blocks.
func (c *cluster) foretold(name string, spec inplacev1.ClusterUpgradeSpec) []inplacev1.Hop {
	c.t.Helper()
	spec.DryRun = true
	dryRun := c.submit(name, spec)
	c.until("the dry run has ended", func() bool { return !read(c, dryRun).Status.FinishedAt.IsZero() })
	dryRun = read(c, dryRun)
	NewWithT(c.t).Expect(outcome.Of(dryRun).Succeeded).To(BeTrue(), dryRun.Status.Message)
	return dryRun.Status.Hops
}

// The test plays the Deployment's controller, which a simulated cluster lacks.
func TestFullCoreDNSChangesItsRepositoryUnderAClass(t *testing.T) {
	t.Parallel()
	const before, after = "registry.k8s.io/coredns/coredns:v1.12.0", "mirror.example/dns/coredns:v1.12.1"
	g, c := NewWithT(t), newCluster(t, 1, 1, withClass)
	c.installCoreDNS(before)
	coreDNS := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns"}}
	rollOut := func(image string) {
		c.must(c.Workload.Status().Patch(c.ctx, coreDNS, mergePatch(`{"status": {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`)))
		g.Expect(coreDNS.Spec.Template.Spec.Containers[0].Image).To(Equal(image))
		c.must(c.Workload.Status().Patch(c.ctx, coreDNS, mergePatch(`{"status": {"observedGeneration": %d}}`, coreDNS.Generation)))
	}
	rollOut(before)
	release := withContainerd(oldVersion, "2.2.1")
	release.CoreDNS = &inplacev1.CoreDNS{ImageRepository: "mirror.example/dns", ImageTag: "v1.12.1"}
	c.listReleases(release)

	t.Log("A dry run shows it with the chores, and no part of Kubernetes")
	containerd := And(HaveField("Name", "containerd"), HaveField("To", "2.2.1"))
	g.Expect(c.foretold("plan", inplacev1.ClusterUpgradeSpec{Version: oldVersion})).To(HaveExactElements(
		And(HaveField("Drains", BeEquivalentTo(1)), HaveField("Components", ConsistOf(inplacev1.Component{Name: "coredns", From: before, To: after}, containerd))),
		And(HaveField("Drains", BeEquivalentTo(1)), HaveField("Components", ConsistOf(containerd)))))
	g.Expect(c.foretold("workers", inplacev1.ClusterUpgradeSpec{Version: oldVersion, Only: inplacev1.ScopeSoftware})).To(
		HaveEach(HaveField("Components", ConsistOf(containerd))))

	t.Log("The worker's drain waits for the rollout, unheld")
	upgrade := c.submit("release", inplacev1.ClusterUpgradeSpec{Version: oldVersion})
	c.expect(inplacev1.ClusterUpgradeUpgrading, "AwaitingAddOn", "Deployment/coredns")
	g.Expect(c.paused()).To(BeFalse())
	c.expectUnchanged("w1")
	rollOut(after)
	g.Expect(c.turnsOf(upgrade)).To(ConsistOf("cp1 drained", "w1 drained"))
	g.Expect(c.foretold("again", inplacev1.ClusterUpgradeSpec{Version: oldVersion})).To(BeEmpty(), "the topology has left the pin")
}

func TestFullADryRunGetsThroughExpiredCertificates(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), newCluster(t, 1, 0)
	c.must(c.Host("cp1").ShortenCertificates(time.Now().AddDate(0, 0, -2), "apiserver"))

	// The simulated API server has a certificate of its own, which the manager is kept from trusting.
	secret := read(c, &corev1.Secret{ObjectMeta: c.meta(c.Name + "-kubeconfig")})
	trusting := secret.Data["value"]
	config, err := clientcmd.Load(trusting)
	c.must(err)
	for _, server := range config.Clusters {
		server.TLSServerName = "expired.invalid"
	}
	secret.Data["value"], err = clientcmd.Write(*config)
	c.must(err)
	c.must(rig.Client.Update(c.ctx, secret))
	defer func() {
		secret = read(c, secret)
		secret.Data["value"] = trusting
		c.must(rig.Client.Update(c.ctx, secret))
	}()

	renewal := inplacev1.ClusterUpgradeSpec{Version: oldVersion, Only: inplacev1.ScopeCertificates}
	g.Expect(c.foretold("plan", renewal)).To(ConsistOf(HaveField("Components", ContainElement(HaveField("Name", "apiserver")))))

	c.submit("renewal", renewal)
	c.until("the certificate is renewed", func() bool {
		certificate, err := c.Host("cp1").Certificate("apiserver")
		return err == nil && certificate.NotAfter.After(time.Now())
	})
}
