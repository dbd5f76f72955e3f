//go:build e2efull

package integration

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim"
)

func TestFullAFailureThatChangedNothingReleasesTheCluster(t *testing.T) {
	t.Parallel()
	c := newClusterAt(t, "v1.35.0", 1, 1)
	c.Host("cp1").FailKubeadm(sim.InPreflight, sim.Always)
	c.request("v1.36.0")
	c.expectStalled("KubeadmFailed", "Machine/"+c.machine("cp1").Name, "was not changed", "delete that MachineUpgrade")
	c.until("the hold has ended", func() bool { return capi.HoldOn(read(c, c.object())).State == capi.Unheld })
	c.until("the node is uncordoned", func() bool { return !c.node("cp1").Spec.Unschedulable })
	c.expectUntouched()

	var config corev1.ConfigMap
	c.must(c.Workload.Get(c.ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, &config))
	if text := config.Data["ClusterConfiguration"]; !strings.Contains(text, "ControlPlaneKubeletLocalMode: true") {
		t.Errorf("the feature gate was not put back:\n%s", text)
	}

	c.Host("cp1").FailKubeadm(sim.InPreflight, 0)
	c.retry("cp1")
	c.expectUpgraded("v1.36.0")
}

func TestFullANodeThatCannotRollBackKeepsItsMarksUntilARetrySucceeds(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 1)
	nodes := c.nodes("cp")
	first := c.Host(nodes[0])
	stillHeld := func() {
		t.Helper()
		c.expectUnchanged(nodes[1], nodes[2], "w1")
		if !c.paused() || !c.node(nodes[0]).Spec.Unschedulable || !annotations.HasSkipRemediation(c.machine(nodes[0])) {
			t.Fatal("the Cluster was released, or the failed node uncordoned or unshielded")
		}
	}

	// No component reports the new version after this failure, so only our own record shows the change.
	first.FailKubeadm(sim.BeforeChange, sim.Always)
	mend := failRollback(first)
	c.request(nextMinor)
	c.expectStalled("KubeadmFailed", "Machine/"+c.machine(nodes[0]).Name, "may be partly upgraded", "rollback failed", "spec.abandon")
	stillHeld()

	first.StopListening()
	c.retry(nodes[0])
	c.expectStalled("HostUnreachable")
	stillHeld()

	// What Cluster API has to do for other pools cannot happen under the hold, and must not keep it from ending.
	c.must(rig.Client.Delete(c.ctx, c.Created.MachineDeployment))
	mend()
	first.FailKubeadm(sim.BeforeChange, 0)
	c.must(first.ResumeListening())
	c.expectSucceeded(nextMinor)
	c.must(c.CheckNoMarks(c.ctx))
	c.must(c.CheckVersion(c.ctx, nextMinor))
	c.expectReplaced(1) // The worker that was deleted.
}

func TestFullAHostThatIsLostAfterStagingLeavesTheClusterUnheld(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.Host("w1").RefuseLogins(true)
	c.request(nextMinor)
	c.until("cp1 is staged", func() bool { return c.machineUpgrade("cp1").Status.Phase == inplacev1.MachineUpgradeStaged })
	c.Host("cp1").StopListening()
	c.Host("w1").RefuseLogins(false)

	c.until("cp1 is found to be lost while unheld", func() bool {
		return c.machineUpgrade("cp1").Status.Phase == inplacev1.MachineUpgradeInspecting && capi.HoldOn(read(c, c.object())).State == capi.Unheld
	})
	c.expectStalled("HostUnreachable")
	c.expectUntouched()
	c.must(c.Host("cp1").ResumeListening())
	c.expectUpgraded(nextMinor)

	// A restore or a move brings the finished MachineUpgrade back without its status.
	commands, restored := len(c.Host("cp1").Commands()), c.machineUpgrade("cp1")
	restored.ObjectMeta = metav1.ObjectMeta{Namespace: c.Namespace, Name: "restored"}
	c.must(rig.Client.Create(c.ctx, restored))
	c.until("it has stopped", func() bool { return read(c, restored).Status.Phase == inplacev1.MachineUpgradeCancelled })
	if len(c.Host("cp1").Commands()) != commands {
		t.Error("the restored MachineUpgrade ran a job")
	}
}

func TestFullAChangedOrWithdrawnRequestInMidHopFinishesTheControlPlane(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 1)
	reached, release := c.gate(c.nodes("cp")[0])
	c.request(nextMinor)
	reached()

	c.request("nonsense")
	c.expect(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", "Cancelling", `request for "nonsense" starts afterwards`)
	c.withdraw()
	release()
	c.until("both requests have ended", func() bool {
		return !slices.ContainsFunc(c.upgrades(), func(u inplacev1.ClusterUpgrade) bool { return u.Status.Phase != inplacev1.ClusterUpgradeCancelled })
	})
	c.expect(inplacev1.ClusterUpgradeCancelled, "Cancelled", "withdrawn")
	c.must(c.CheckNoMarks(c.ctx))
	c.expectUnchanged("w1")
	if got := read(c, c.Created.ControlPlane).Spec.Version; got != nextMinor {
		t.Errorf("the control plane declares %s", got)
	}
	c.throughout(afterwards, c.nothingReplaced)
}
