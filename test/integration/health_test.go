package integration

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// healthCheckRound is longer than a MachineHealthCheck takes to notice: it looks at most every 15 seconds.
const healthCheckRound = 20 * time.Second

func impatientHealthCheck(o *lab.Objects) {
	o.Others = append(o.Others, &clusterv1.MachineHealthCheck{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Cluster.Namespace, Name: o.Cluster.Name},
		Spec: clusterv1.MachineHealthCheckSpec{
			ClusterName: o.Cluster.Name,
			Selector:    metav1.LabelSelector{MatchLabels: map[string]string{clusterv1.MachineDeploymentNameLabel: o.MachineDeployment.Name}},
			Checks: clusterv1.MachineHealthCheckChecks{UnhealthyNodeConditions: []clusterv1.UnhealthyNodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionFalse, TimeoutSeconds: ptr.To[int32](3)},
			}},
		},
	})
}

func TestHealthIsCheckedFirstAndBetweenMachines(t *testing.T) {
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

func TestANodeThatIsNotReadyAtTheHandBackIsNotRemediated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3, impatientHealthCheck)
	reached, release := c.gate(c.nodes("cp")[2])
	c.request(nextPatch)
	reached()

	c.must(c.Host("w1").SetNodeReady(false))
	release()
	c.expectWaiting("NodeUnhealthy", "Node w1")
	c.throughout(healthCheckRound, c.nothingReplaced)

	c.must(c.Host("w1").SetNodeReady(true))
	c.expectUpgraded(nextPatch)
}

func TestOnlyTheMachineInFlightIsShielded(t *testing.T) {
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
