//go:build e2efull

package integration

import (
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullDisturbances(t *testing.T) {
	disturb(t,
		disturbance{"a killed manager is succeeded by one that finishes", 1, killTheManager},
		disturbance{"a manager that fails at sampled writes replaces nothing", 1, failAtSampledWrites},
		disturbance{"without the guard nothing starts", 0, removeTheGuard},
	)
}

func killTheManager(c *cluster) {
	reachedControlPlane, releaseControlPlane := c.gate(c.nodes("cp")[1])
	reachedWorker, releaseWorker := c.gate("w1")
	c.request(nextMinor)

	// The job ends while there is no manager.
	reachedControlPlane()
	undoDelay := rig.DelayWatch(lab.CoreManager, "machines", 4*time.Second) // Makes the hand-back last long enough to be hit.
	c.t.Cleanup(undoDelay)
	rig.KillManager()
	releaseControlPlane()

	c.until("the hand-back is written", func() bool { return read(c, c.Created.ControlPlane).Spec.Version == nextMinor })
	rig.KillManager()
	if capi.HoldOn(read(c, c.object())).State == capi.Unheld {
		c.t.Error("the manager was killed only after the hand-back")
	}
	undoDelay()

	// The job is still running when the next manager comes.
	reachedWorker()
	commands := len(c.Host("w1").Commands())
	rig.KillManager()
	c.until("the next manager has connected", func() bool { return len(c.Host("w1").Commands()) > commands })
	releaseWorker()

	c.expectUpgraded(nextMinor)
	for _, node := range c.nodes("") {
		if calls := c.Host(node).KubeadmUpgrades(); len(calls) != 1 {
			c.t.Errorf("%s ran kubeadm %q", node, calls)
		}
	}
}

func removeTheGuard(c *cluster) {
	binding := read(c, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "capi-inplace-guard"}})
	reinstall := func() {
		c.must(client.IgnoreAlreadyExists(rig.Client.Create(c.ctx,
			&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: binding.Name}, Spec: binding.Spec})))
	}
	c.t.Cleanup(reinstall)

	// The API server takes a moment to notice that the binding is gone, which shows only on a labelled Cluster.
	c.patch(c.object(), `{"metadata": {"labels": {%q: "true"}}}`, inplacev1.GuardLabel)
	c.until("the guard is live", c.guarded)
	c.must(rig.Client.Delete(c.ctx, binding))
	c.until("the guard is gone", func() bool { return !c.guarded() })

	c.request(nextMinor)
	c.expectStalled("GuardNotInstalled", "ValidatingAdmissionPolicy/capi-inplace-guard", "Install it")
	c.expectUntouched()
	reached, release := c.gate(c.nodes("cp")[2])
	reinstall()

	// Nor is the Cluster released without it.
	reached()
	c.must(rig.Client.Delete(c.ctx, binding))
	c.until("the guard is gone again", func() bool { return !c.guarded() })
	release()
	c.expectStalled("GuardNotInstalled")
	if !c.paused() {
		c.t.Fatal("the Cluster was released")
	}
	reinstall()
	c.expectUpgraded(nextMinor)
}
