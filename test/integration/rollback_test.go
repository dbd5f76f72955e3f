package integration

import (
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// failRollback lets the agent replace kubeadm once, and not put the old one back.
func failRollback(host *sim.Host) (mend func()) {
	var renames atomic.Int32
	host.Intercept(func(op pretend.Operation) error {
		if op.Name == "rename" && op.Path == "/usr/bin/kubeadm" && renames.Add(1) > 1 {
			return syscall.EIO
		}
		return nil
	})
	return func() { host.Intercept(nil) }
}

func (c *cluster) rollBackAtTheConsole(node string) {
	c.t.Helper()
	var out strings.Builder
	c.until("the agent is idle", func() bool { return !c.Host(node).Busy() })
	if code := c.Host(node).Exec(c.ctx, []string{"inplace-agent", "rollback"}, nil, &out, &out); code != 0 {
		c.t.Fatalf("the rollback exited with %d:\n%s", code, &out)
	}
}

func (c *cluster) expectUnheldAndInService(node string) {
	c.t.Helper()
	c.until("the hold has ended", func() bool { return capi.HoldOn(read(c, c.object())).State == capi.Unheld })
	c.until(node+" has no marks", func() bool { return !c.node(node).Spec.Unschedulable && !capi.Marked(c.machine(node)) })
}

// machineUpgradeIn returns the control plane's, of whichever ClusterUpgrade has one in that phase.
func (c *cluster) machineUpgradeIn(phase inplacev1.MachineUpgradePhase) *inplacev1.MachineUpgrade {
	c.t.Helper()
	upgrades, err := c.MachineUpgrades(c.ctx)
	c.must(err)
	i := slices.IndexFunc(upgrades, func(m inplacev1.MachineUpgrade) bool { return m.Spec.ControlPlane && m.Status.Phase == phase })
	if i < 0 {
		c.t.Fatalf("no MachineUpgrade of the control plane is %s", phase)
	}
	return &upgrades[i]
}

func (c *cluster) current(version string) *inplacev1.ClusterUpgrade {
	c.t.Helper()
	upgrade, err := c.ClusterUpgrade(c.ctx, version)
	c.must(err)
	return upgrade
}

// One cluster goes through every kind of rollback, since making a cluster takes longer than all of them.
func TestRollbacks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, func(o *lab.Objects) { o.Policy.Spec.MachineTimeout = &metav1.Duration{Duration: 2 * time.Minute} })
	controlPlane, worker := c.Host("cp1"), c.Host("w1")
	step := func(name string, run func(c *cluster)) {
		if !t.Failed() {
			t.Run(name, func(t *testing.T) { run(c.within(t)) })
		}
	}

	step("a first node that is rolled back releases the Cluster", func(c *cluster) {
		controlPlane.BreakVersion("kubelet", nextMinor)
		c.request(nextMinor)
		c.expectStalled("Unhealthy", "kubelet does not work", "unknown flag: --retired", "was rolled back", "status.componentLog")
		c.expectUnheldAndInService("cp1")
		c.must(c.nodesAreAt(oldVersion))
		c.expectUnchanged("w1")
		if status := c.machineUpgrade("cp1").Status; !status.RolledBack || len(status.ComponentLog) == 0 {
			c.t.Errorf("the MachineUpgrade has the status %+v", status)
		}
		controlPlane.BreakVersion("kubelet", "")
	})

	step("a rollback at the console mends a node that failed its own", func(c *cluster) {
		worker.FailKubeadm(sim.BeforeChange, sim.Always)
		mend := failRollback(worker)
		c.retry("cp1")
		c.expectStalled("KubeadmFailed", "Machine/"+c.machine("w1").Name, "rollback failed")
		c.until("the node is marked", func() bool { return capi.Unfinished(c.machine("w1")) })

		mend()
		c.rollBackAtTheConsole("w1")
		c.expectStalled("RolledBack", "at its console")
		c.expectUnheldAndInService("w1")
		worker.FailKubeadm(sim.BeforeChange, 0)
		c.retry("w1")
		c.expectUpgraded(nextMinor)
	})

	step("one after the end is noticed, and a new request undoes it", func(c *cluster) {
		c.rollBackAtTheConsole("w1")
		c.until("the MachineUpgrade warns of it", func() bool {
			return slices.ContainsFunc(c.machineUpgrade("w1").Status.Warnings, func(f inplacev1.Finding) bool { return f.Check == "RolledBack" })
		})

		// Cluster API can never call this control plane up to date, which must not keep a failed attempt held.
		c.rollBackAtTheConsole("cp1")
		controlPlane.FailKubeadm(sim.InPreflight, sim.Always)
		c.request(nextMinor)
		c.expectStalled("KubeadmFailed", "was not changed")
		c.expectUnheldAndInService("cp1")
		controlPlane.FailKubeadm(sim.InPreflight, 0)
		c.must(rig.Client.Delete(c.ctx, c.machineUpgradeIn(inplacev1.MachineUpgradeFailed)))
		c.until("the nodes are upgraded again", func() bool {
			return len(c.upgrades()) == 2 && !slices.ContainsFunc(c.upgrades(), func(u inplacev1.ClusterUpgrade) bool { return u.Status.FinishedAt.IsZero() })
		})
		c.expectUpgraded(nextMinor)
	})

	const earlier = "v1.34.1"
	step("an earlier patch needs an explicit request", func(c *cluster) {
		c.request(earlier)
		c.expectStalled("Downgrade", "spec.allowDowngrade")
		controlPlane.WithholdImages(earlier)
		c.patch(c.current(earlier), `{"spec": {"allowDowngrade": true}}`)
	})

	step("a job that keeps failing is given up, until it is retried", func(c *cluster) {
		c.expectStalled("ImagePullFailed", "Check that the registry")
		failing := c.machineUpgradeIn(inplacev1.MachineUpgradeStaging)
		c.must(rig.Client.Status().Patch(c.ctx, failing, mergePatch(`{"status": {"retries": 20}}`)))
		c.expectStalled("ImagePullFailed", "was not changed", "delete that MachineUpgrade")

		controlPlane.WithholdImages("")
		c.must(rig.Client.Delete(c.ctx, failing))
		c.expectUpgraded(earlier)
	})
}
