//go:build e2efull

package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func withContainerd(version, containerd string) inplacev1.Release {
	return inplacev1.Release{Version: inplacev1.FullVersion(version), Software: inplacev1.Software{
		Containerd: rig.Mirror.Publish(job.Containerd, containerd, pretend.ProgramRelease(job.Containerd, containerd)),
	}}
}

// turnsOf waits for the upgrade's success, and returns its nodes' turns, such as "w1 drained".
func (c *cluster) turnsOf(upgrade *inplacev1.ClusterUpgrade) (turns []string) {
	c.t.Helper()
	c.eventually(func() error {
		if shown := outcome.Of(read(c, upgrade)); !shown.Succeeded {
			return errors.Errorf("%s is not through: %s", upgrade.Name, shown.Message)
		}
		return nil
	})
	all, err := c.MachineUpgrades(c.ctx)
	c.must(err)
	for _, m := range all {
		if metav1.IsControlledBy(&m, upgrade) && m.Status.Phase == inplacev1.MachineUpgradeSucceeded {
			turns = append(turns, m.Spec.NodeName+map[bool]string{true: " drained"}[m.Spec.Drain])
		}
	}
	c.must(c.CheckNoMarks(c.ctx))
	c.must(c.nothingReplaced())
	return turns
}

// unasked waits for the manager's nth request of its own.
func (c *cluster) unasked(n int) *inplacev1.ClusterUpgrade {
	c.t.Helper()
	var made []inplacev1.ClusterUpgrade
	c.until("the manager has made a request", func() bool {
		made = slices.DeleteFunc(c.upgrades(), func(u inplacev1.ClusterUpgrade) bool { return u.Labels[inplacev1.UpkeepLabel] == "" })
		return len(made) >= n
	})
	return &made[n-1]
}

func TestFullSoftwareReachesEveryNodeOnce(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), newCluster(t, 1, 2)
	expectContainerd := func(version string) {
		t.Helper()
		for _, node := range c.nodes("") {
			g.Expect(c.Host(node).Programs()).To(HaveKeyWithValue(job.Containerd, version), node)
		}
	}
	c.must(c.Host("w2").SetContainerd("2.2.1"))
	c.listReleases(withContainerd(oldVersion, "2.2.1"), withContainerd(nextPatch, "2.2.2"))

	t.Log("With no change of version, a node that has the software has no turn")
	g.Expect(c.turnsOf(c.submit("software", inplacev1.ClusterUpgradeSpec{Version: oldVersion}))).To(ConsistOf("cp1 drained", "w1 drained"))
	expectContainerd("2.2.1")
	g.Expect(c.Host("w1").KubeadmUpgrades()).To(BeEmpty())

	t.Log("The same request again is a no-op")
	again := c.submit("again", inplacev1.ClusterUpgradeSpec{Version: oldVersion})
	g.Expect(c.turnsOf(again)).To(BeEmpty())
	g.Expect(read(c, again).Status.StartedAt.IsZero()).To(BeTrue())

	t.Log("A Machine that joins later gets the same")
	c.scaleTo(3)
	c.must(c.WaitSettled(c.ctx))
	c.remember()
	g.Expect(c.turnsOf(c.unasked(1))).To(ConsistOf("w3 drained"))
	expectContainerd("2.2.1")

	t.Log("A request for software alone changes no version")
	refused := c.submit("refused", inplacev1.ClusterUpgradeSpec{Version: nextPatch, Only: inplacev1.ScopeSoftware})
	c.expectStalled("VersionDiffers")
	c.must(rig.Client.Delete(c.ctx, refused))

	t.Log("An upgrade shares its turn, and a patch is drained for the runtime's sake")
	g.Expect(c.turnsOf(c.submit("both", inplacev1.ClusterUpgradeSpec{Version: nextPatch}))).To(ConsistOf("cp1 drained", "w1 drained", "w2 drained", "w3 drained"))
	expectContainerd("2.2.2")
	c.expectUpgraded(nextPatch)
}

func TestFullCertificatesAreKeptWithoutARollout(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), newCluster(t, 3, 0, func(o *lab.Objects) { o.ControlPlane.Spec.Rollout.Before.CertificatesExpiryDays = 7 })
	soon, kcp := time.Now().AddDate(0, 0, 10), c.Created.ControlPlane
	expiry := func(node, name string) time.Time {
		certificate, err := c.Host(node).Certificate(name)
		c.must(err)
		return certificate.NotAfter
	}
	c.must(c.Host("cp2").ShortenCertificates(soon, "apiserver"))
	c.must(c.Host("cp3").ShortenCertificates(soon, "scheduler.conf"))
	c.patch(&bootstrapv1.KubeadmConfig{ObjectMeta: c.meta(c.machine("cp2").Spec.Bootstrap.ConfigRef.Name)},
		`{"metadata": {"annotations": {%q: %q}}}`, clusterv1.MachineCertificatesExpiryDateAnnotation, soon.Format(time.RFC3339))
	c.until("Cluster API has that expiry", func() bool { return c.machine("cp2").Status.CertificatesExpiryDate.Unix() == soon.Unix() })

	t.Log("A renewal waits unheld for its approval, and a cancel puts it off")
	c.patch(c.Created.Policy, `{"spec": {"certificates": {}, "controlPlane": {"approval": "Manual"}}}`)
	c.expectWaiting("AwaitingApproval")
	g.Expect(c.paused()).To(BeFalse())
	c.must(rig.Client.Delete(c.ctx, c.unasked(1)))
	c.until("it is gone", func() bool { return len(c.upgrades()) == 0 })
	c.patch(c.Created.Policy, `{"spec": {"controlPlane": null}}`)
	c.throughout(afterwards, func() error {
		if len(c.upgrades()) > 0 {
			return errors.New("it was made again")
		}
		return nil
	})

	t.Log("Only the nodes with something due have a turn")
	c.patch(c.object(), `{"metadata": {"annotations": {%q: null}}}`, inplacev1.UpkeepPostponedAnnotation)
	g.Expect(c.turnsOf(c.unasked(1))).To(ConsistOf("cp2", "cp3"))
	g.Expect(expiry("cp3", "scheduler.conf")).To(BeTemporally(">", soon.AddDate(0, 6, 0)))
	renewed := expiry("cp2", "apiserver")
	g.Expect(renewed).To(BeTemporally(">", soon.AddDate(0, 6, 0)))
	c.until("Cluster API has the new expiry", func() bool { return c.machine("cp2").Status.CertificatesExpiryDate.Time.Equal(renewed) })
	c.patch(kcp, `{"spec": {"rollout": {"before": {"certificatesExpiryDays": 20}}}}`) // The old expiry would now replace cp2.

	t.Log("A name is added, kept from Git, and removed")
	const name = "api.example.com"
	for i, names := range []string{`["` + name + `"]`, `[]`} {
		c.patch(c.Created.Policy, `{"spec": {"certificates": {"apiServerSANs": %s}}}`, names)
		g.Expect(c.turnsOf(c.unasked(2 + i))).To(ConsistOf("cp1", "cp2", "cp3"))
		want := strings.Contains(names, name)
		for _, node := range c.nodes("cp") {
			record, _ := certificates.Of(c.machine(node))
			g.Expect(slices.Contains(record.APIServerSANs, name)).To(Equal(want), node)
		}
		g.Expect(slices.Contains(read(c, kcp).Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.CertSANs, name)).To(Equal(want))
		if want {
			fromGit := mergePatch(`{"spec": {"kubeadmConfigSpec": {"clusterConfiguration": {"apiServer": {"certSANs": ["other.example.com"]}}}}}`)
			g.Expect(rig.Client.Patch(c.ctx, read(c, kcp), fromGit, client.DryRunAll)).To(MatchError(ContainSubstring(name + "]")))
		}
	}
	c.must(c.WaitSettled(c.ctx))
	c.throughout(afterwards, c.nothingReplaced)
	g.Expect(c.upgrades()).To(HaveLen(3))

	for _, bad := range []string{"UPPER.example", "a b", "1.2.3", "*", "a.*.example", "-a.example", "$(reboot)", ""} {
		patch := mergePatch(`{"spec": {"certificates": {"apiServerSANs": [%q]}}}`, bad)
		g.Expect(rig.Client.Patch(c.ctx, read(c, c.Created.Policy), patch, client.DryRunAll)).To(MatchError(ContainSubstring("must be an IP address")), bad)
	}
	good := mergePatch(`{"spec": {"certificates": {"apiServerSANs": ["*.example.com", "api", "192.0.2.1", "2001:db8::1"]}}}`)
	c.must(rig.Client.Patch(c.ctx, read(c, c.Created.Policy), good, client.DryRunAll))
}
