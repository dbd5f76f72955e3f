package integration

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// disturbance affects every cluster in the lab.
type disturbance struct {
	name    string
	workers int32
	run     func(*cluster)
}

// disturb runs them before the parallel tests, and one at a time, though their clusters come up together.
func disturb(t *testing.T, all ...disturbance) {
	var turn sync.Mutex
	for _, test := range all {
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

func TestDisturbances(t *testing.T) {
	disturb(t,
		disturbance{"a late cache of MachineSets replaces nothing", 3, delayMachineSets},
		disturbance{"and starts a rollout in the obvious order", 1, delayMachineSetsInTheObviousOrder},
		disturbance{"a late cache of Machines in KCP replaces nothing", 3, delayMachinesInKCP},
	)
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
