//go:build e2efull

package integration

import (
	"slices"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullHealthIsCheckedFirstAndBetweenMachines(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 2)
	controlPlane, workers := c.nodes("cp"), c.nodes("w")
	reachedControlPlane, releaseControlPlane := c.gate(controlPlane[0])
	reachedWorker, releaseWorker := c.gate(workers[0])

	c.must(c.Host(workers[1]).SetNodeReady(false))
	c.request(nextMinor)
	c.expectWaiting("NodeUnhealthy", "Machine/"+c.machine(workers[1]).Name, "is not Ready")
	c.expectUntouched()
	c.must(c.Host(workers[1]).SetNodeReady(true))

	reachedControlPlane()
	if at := c.expect(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine").Status.ExpectedAt; at.IsZero() {
		t.Error("there is no estimate")
	}
	for _, node := range c.nodes("") {
		if !slices.Contains(c.Host(node).Staged(), nextMinor) || len(c.Host(node).Pulled()) == 0 {
			t.Errorf("the first node was changed before %s had its binaries and images", node)
		}
	}
	c.must(c.Host(controlPlane[2]).SetComponentHealthy("kube-scheduler", false))
	releaseControlPlane()
	if at := c.expect(inplacev1.ClusterUpgradeWaiting, "NodeUnhealthy", "kube-scheduler-"+controlPlane[2]).Status.ExpectedAt; !at.IsZero() {
		t.Errorf("an upgrade that waits is expected at %s", at)
	}
	c.expectUnchanged(controlPlane[1], controlPlane[2], workers[0], workers[1])
	c.must(c.Host(controlPlane[2]).SetComponentHealthy("kube-scheduler", true))

	reachedWorker()
	if c.paused() {
		t.Error("the Cluster is paused while a worker is upgraded")
	}
	c.must(c.Host(controlPlane[0]).SetNodeReady(false))
	releaseWorker()
	c.expectWaiting("NodeUnhealthy", "Node "+controlPlane[0])
	c.expectUnchanged(workers[1])
	c.must(c.Host(controlPlane[0]).SetNodeReady(true))
	c.expectUpgraded(nextMinor)
}

func TestFullOnlyTheMachineInFlightIsShielded(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 2, impatientHealthCheck, func(o *lab.Objects) {
		// A pool that lags the control plane could not otherwise replace a Machine, shielded or not.
		o.MachineDeployment.Annotations = map[string]string{clusterv1.MachineSetSkipPreflightChecksAnnotation: "All"}
	})
	workers := c.nodes("w")
	flying := c.machine(workers[0])
	reached, release := c.gate(workers[0])
	c.request(nextPatch)
	reached()

	// The second worker is the control: it fails later, and is replaced.
	c.must(c.Host(workers[0]).SetNodeReady(false))
	c.must(c.Host(workers[1]).SetNodeReady(false))
	c.expectReplaced(1)
	c.until("the replacement has joined", func() bool { return slices.Contains(c.nodes("w"), "w3") })
	c.until("the failed worker is gone", func() bool { return !slices.Contains(c.nodes("w"), workers[1]) })
	if now := read(c, flying); !now.DeletionTimestamp.IsZero() || capi.Flagged(now) {
		t.Fatal("the Machine in flight is being remediated")
	}

	// The replacement has joined at the old version, and is included.
	c.remember()
	c.must(c.Host(workers[0]).SetNodeReady(true))
	release()
	c.expectUpgraded(nextPatch)
}
