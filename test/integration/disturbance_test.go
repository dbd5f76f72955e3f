package integration

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// Each of these affects every cluster in the lab. So they run before the parallel tests, and one at a time,
// though their clusters come up together.
func TestDisturbances(t *testing.T) {
	var turn sync.Mutex
	for _, test := range []struct {
		name    string
		workers int32
		run     func(*cluster)
	}{
		{"a killed manager is succeeded by one that finishes", 1, killTheManager},
		{"a manager that fails at sampled writes replaces nothing", 1, failAtSampledWrites},
		{"a late cache of MachineSets replaces nothing", 3, delayMachineSets},
		{"and starts a rollout in the obvious order", 1, delayMachineSetsInTheObviousOrder},
		{"a late cache of Machines in KCP replaces nothing", 3, delayMachinesInKCP},
		{"without the guard nothing starts", 0, removeTheGuard},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3, test.workers)
			turn.Lock()
			t.Cleanup(turn.Unlock)
			c.restartClock()
			test.run(c)
		})
	}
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

func delayMachineSets(c *cluster) {
	c.t.Cleanup(rig.DelayWatch(lab.CoreManager, "machinesets", 3*time.Second))
	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
}

// The control for the delay: pause, write the version everywhere, and unpause at once. The deployment then
// finds no MachineSet that matches it, and makes one. How far that rollout gets depends on timing.
func delayMachineSetsInTheObviousOrder(c *cluster) {
	c.t.Cleanup(rig.DelayWatch(lab.CoreManager, "machinesets", 20*time.Second)) // So that a slow test cannot miss it.
	const earlierPatch = "v1.33.2"                                              // Workers can go to it without the control plane.
	var sets clusterv1.MachineSetList
	c.must(c.List(c.ctx, &sets))

	c.patch(c.object(), `{"spec": {"paused": true}}`)
	c.until("the MachineDeployment is paused", func() bool {
		return conditions.IsTrue(read(c, c.Created.MachineDeployment), clusterv1.PausedCondition)
	})
	for _, node := range c.nodes("w") {
		c.patch(c.machine(node), versionPatch, earlierPatch)
	}
	c.patch(&sets.Items[0], templateVersionPatch, earlierPatch)
	c.patch(c.Created.MachineDeployment, templateVersionPatch, earlierPatch)
	c.patch(c.object(), `{"spec": {"paused": null}}`)
	c.until("a rollout has begun", func() bool {
		c.must(c.List(c.ctx, &sets))
		return len(sets.Items) > 1
	})
}

func delayMachinesInKCP(c *cluster) {
	const delay = 12 * time.Second
	c.t.Cleanup(rig.DelayWatch(lab.KCPManager, "machines", delay))
	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	c.throughout(delay, c.nothingReplaced)

	log, err := os.ReadFile(rig.Dir.Log(string(lab.KCPManager)))
	c.must(err)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, c.Namespace) && strings.Contains(line, "capi-inplace-guard") {
			return
		}
	}
	c.t.Error("KCP never ran into the guard, so its cache was not late enough to test it")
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
