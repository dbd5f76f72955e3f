//go:build e2e && e2efull

package images

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFirstNodeStartsAtTheDeclaredVersion(t *testing.T) {
	t.Parallel()
	c := createCluster(t, newSource(t), lab.NewVersion, 0)
	c.expectBinaries(t, "cp1", lab.NewVersion)
	NewWithT(t).Expect(c.CheckRunning(t.Context(), "cp1", lab.NewVersion)).To(Succeed())
}

// Each subtest starts where the last one ended.
func TestJoinAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	g, source := NewWithT(t), newSource(t)
	// So the first nodes come up only if the recipe downloads nothing for an image that is right.
	source.Withhold(lab.OldVersion)
	c := createCluster(t, source, lab.OldVersion, 1)

	ctx := within(t, 10*time.Minute)
	before, err := c.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(c.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(c.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	g.Eventually(c.CheckUpgraded, time.Minute).WithArguments(ctx, before, lab.NewVersion).Should(Succeed())

	joinsAtTheNewVersion := func(pool client.Object, replicas int, nodes ...string) func(*testing.T) {
		return func(t *testing.T) {
			g, ctx := NewWithT(t), within(t, 10*time.Minute)
			g.Expect(c.scale(ctx, pool, replicas)).To(Succeed())
			g.Expect(c.CheckVersion(ctx, lab.NewVersion)).To(Succeed())
			for _, node := range nodes {
				c.expectBinaries(t, node, lab.NewVersion)
				g.Expect(c.CheckRunning(ctx, node, lab.NewVersion)).To(Succeed())
			}
			after, err := c.Snapshot(ctx)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(before.Lost(after)).To(BeEmpty())
		}
	}
	_ = t.Run("a worker joins at the new version", joinsAtTheNewVersion(c.Created.MachineDeployment, 2, "w2")) &&
		t.Run("control-plane nodes join at the new version", joinsAtTheNewVersion(c.Created.ControlPlane, 3, "cp2", "cp3")) &&
		t.Run("a wrong checksum keeps a worker out", c.wrongChecksum) &&
		t.Run("other failures change nothing", c.otherFailures) &&
		t.Run("binaries are replaced where the image has them", c.otherLayout)
}

// outsider has booted and not joined, so the recipe can be run on it again.
const outsider = "w3"

// wrongChecksum is also the control case: it shows that the image holds the old binaries.
func (c *cluster) wrongChecksum(t *testing.T) {
	g, ctx := NewWithT(t), within(t, 5*time.Minute)
	// By then kubeadm has been downloaded and found good.
	defer c.source.Corrupt(lab.NewVersion, "kubelet")()

	g.Expect(c.scale(ctx, c.Created.MachineDeployment, 3)).To(MatchError(ContainSubstring("/kubelet does not match its checksum")))
	g.Expect(c.Workload.Get(ctx, client.ObjectKey{Name: outsider}, &corev1.Node{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	g.Expect(c.Exec(ctx, outsider, "journalctl", "--unit=cloud-runcmd")).NotTo(ContainSubstring("[preflight]"), "kubeadm has run")
	c.expectBinaries(t, outsider, lab.OldVersion)
}

func (c *cluster) otherFailures(t *testing.T) {
	for _, test := range []struct{ name, setUp, want string }{
		{
			"a wrong CA",
			`config=/run/kubeadm/kubeadm-join-config.yaml; sed -i.right 's/sha256:/sha256:0/' $config; trap 'mv $config.right $config' EXIT`,
			"is not the one in /run/kubeadm/kubeadm-join-config.yaml",
		},
		{
			"a rename that fails after another has worked",
			standIn("mv", `case $2 in *kubelet.new) kubeadm version -o short >&2; exit 1; esac; exec /bin/mv "$@"`),
			lab.NewVersion,
		},
		{
			"an arm64 node, for which the source has nothing",
			standIn("uname", "echo aarch64"),
			"cannot fetch " + c.source.URL + "/" + lab.NewVersion + "/bin/linux/arm64/kubeadm",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			output, err := c.Exec(within(t, 2*time.Minute), outsider, "sh", "-c", test.setUp+"\n! ("+c.command+") 2>&1")
			g := NewWithT(t)
			g.Expect(err).NotTo(HaveOccurred(), "the recipe should have failed")
			g.Expect(output).To(ContainSubstring(test.want))
			c.expectBinaries(t, outsider, lab.OldVersion)
		})
	}
}

// standIn returns commands that put a script in a program's place, until their shell ends.
func standIn(program, script string) string {
	return `dir=$(mktemp -d); PATH=$dir:$PATH; printf '#!/bin/sh\n%s\n' '` + script + `' >$dir/` + program + `; chmod +x $dir/*`
}

func (c *cluster) otherLayout(t *testing.T) {
	g, ctx := NewWithT(t), within(t, 2*time.Minute)
	// kubeadm is behind a link, the kubelet is on no PATH, and there is no kubectl.
	g.Expect(c.Script(ctx, outsider, `mkdir -p /opt/bin && mv /usr/bin/kubeadm /usr/bin/kubelet /opt/bin && rm /usr/bin/kubectl &&
		ln -s /opt/bin/kubeadm /usr/local/bin/kubeadm &&
		sed -i s,/usr/bin/,/opt/bin/, /etc/systemd/system/kubelet.service.d/10-kubeadm.conf && systemctl daemon-reload`)).To(Succeed())

	g.Expect(c.Script(ctx, outsider, c.command)).To(Succeed())
	g.Expect(c.Exec(ctx, outsider, "/opt/bin/kubeadm", "version", "--output=short")).To(Equal(lab.NewVersion + "\n"))
	g.Expect(c.Exec(ctx, outsider, "/opt/bin/kubelet", "--version")).To(HaveSuffix(lab.NewVersion + "\n"))
	g.Expect(c.Exec(ctx, outsider, "find", "/usr/bin", "/usr/local/bin", "/opt/bin", "-name", "kube*", "-type", "f")).To(
		WithTransform(strings.Fields, ConsistOf("/opt/bin/kubeadm", "/opt/bin/kubelet")))
}
