//go:build e2efull

package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestFullADryRunHonoursAPinWritesNoneAndGivesUpOnAHost(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newCluster(t, 1, 2)
	c.must(c.Host("cp1").SetKubeletFlags("--register-schedulable --cloud-config=/etc/cloud.conf"))
	c.patch(c.machine("w1"), `{"metadata": {"annotations": {%q: %q}}}`, inplacev1.HostKeyAnnotation, ssh.MarshalAuthorizedKey(c.Host("cp1").HostKey()))
	c.Host("w2").StopListening()

	upgrade := c.submit("rehearsal", inplacev1.ClusterUpgradeSpec{Version: nextMinor, DryRun: true})
	c.until("the dry run has ended", func() bool { return !read(c, upgrade).Status.FinishedAt.IsZero() })
	c.expectFinding("KubeletSettings", "Machine/"+c.machine("cp1").Name, "--register-schedulable in /etc/default/kubelet")
	c.expectFinding("KubeletSettings", "Machine/"+c.machine("cp1").Name, "--cloud-config in /etc/default/kubelet")
	c.expectFinding("HostKeyMismatch", "Machine/"+c.machine("w1").Name)
	c.expectFinding("HostUnreachable", "Machine/"+c.machine("w2").Name)
	g.Expect(c.Host("w1").Commands()).To(BeEmpty())
	g.Expect(c.machine("cp1").Annotations).NotTo(HaveKey(inplacev1.HostKeyAnnotation))
	c.expectUntouched()
}

func TestFullOneCgroupV1WorkerBlocksBeforeAnyNodeChanges(t *testing.T) {
	t.Parallel()
	c := newClusterAt(t, nextMinor, 1, 1)
	c.must(c.Host("w1").UseCgroupV1())
	c.request("v1.35.0")
	c.expectStalled("CgroupV1", "Machine/"+c.machine("w1").Name, "systemd.unified_cgroup_hierarchy=1")
	c.expectUntouched()
}
