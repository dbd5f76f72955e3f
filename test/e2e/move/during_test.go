//go:build e2e && e2efull

package move

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func TestAMoveAmongTheWorkersWaitsForTheNodeInFlightAndFinishesAtTheOtherEnd(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*lab.Objects){"plain": nil, "topology": (*lab.Objects).UseClusterClass} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			moveAmongTheWorkers(newCluster(t, "among-"+name+"-workers", 3, edit))
		})
	}
}

func moveAmongTheWorkers(c *cluster) {
	workers := c.workers()
	inFlight, letFinish := c.gate(workers[1])
	lastInFlight, letLastFinish := c.gate(workers[2])
	c.must(c.RequestUpgrade(c.ctx, lab.NewVersion))
	inFlight()
	keys, started := c.hostKeys(), c.upgrades()[0].Status.StartedAt
	c.Expect(keys).To(HaveEach(HavePrefix("ssh-")))

	ended := c.startMove(c.ctx)
	c.expectSays("UpgradingMachine", "clusterctl move waits for it")
	c.throughout(func() {
		c.Expect(ended).NotTo(Receive())
		c.expectNothingAway()
	})
	letFinish()
	c.expectMoved(ended)

	lastInFlight()
	c.Expect(c.machineUpgrade(workers[2]).Status.Phase).To(Equal(inplacev1.MachineUpgradeUpgrading), "at the destination")
	c.Expect(capi.BlocksMove(&c.upgrades()[0])).To(BeTrue(), "a further move must wait too")
	letLastFinish()

	status := c.expectUpgraded().Status
	c.must(c.CheckNoMarks(c.ctx))
	c.expectUpgradedOnce(append(workers, "cp1")...)
	c.Expect(c.hostKeys()).To(Equal(keys))
	c.Expect(status.Progress).To(Equal("4/4"))
	c.Expect(status.StartedAt).To(Equal(started))
	c.Expect(status.Hops).To(HaveExactElements(HaveField("Pool", "KubeadmControlPlane/demo-cp"), HaveField("Pool", "MachineDeployment/demo-md-0")))
}

// It is alone in intercepting the first manager's writes.
func TestAMoveDuringAHoldMovesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "during-a-hold", 1, nil)
	inFlight, letFinish := c.gate("cp1")
	c.must(c.RequestUpgrade(c.ctx, lab.NewVersion))
	inFlight()
	c.Expect(<-c.startMove(c.ctx)).To(MatchError(ContainSubstring("Clusters are paused")))
	c.expectNothingAway()

	// Between the release and the end of the hold clusterctl finds the Cluster unpaused. To keep that moment open,
	// the manager hears of its own release only after clusterctl's pause.
	released, paused := make(chan struct{}), make(chan struct{})
	var once sync.Once
	t.Cleanup(first.InterceptManagerWrites(func(write *http.Request, send func() int) bool {
		send()
		cluster := &clusterv1.Cluster{}
		if strings.HasSuffix(write.URL.Path, c.Namespace+"/clusters/demo") &&
			first.Client.Get(c.ctx, c.Key(""), cluster) == nil && capi.HoldOn(cluster).State == capi.Released {
			once.Do(func() {
				close(released)
				select {
				case <-paused:
				case <-c.ctx.Done():
				}
			})
		}
		return true
	}))
	letFinish()
	c.Eventually(released).WithContext(c.ctx).Should(BeClosed())
	ctx, interrupt := context.WithCancel(c.ctx)
	defer interrupt()
	ended := c.startMove(ctx)
	c.until("clusterctl has paused the Cluster", func() bool {
		c.Expect(ended).NotTo(Receive())
		return capi.PausedByOthers(read(c, c.Created.Cluster)) && conditions.IsTrue(read(c, c.Created.ControlPlane), clusterv1.PausedCondition)
	})
	close(paused)

	c.expectSays("PausedDuringHold", "Unset its spec.paused")
	c.throughout(func() {
		c.Expect(ended).NotTo(Receive())
		c.expectNothingAway()
	})
	interrupt()
	c.Expect(<-ended).To(MatchError(ContainSubstring("Waiting for all resources to be ready to move")))
	c.patch(c.Created.Cluster, `{"spec": {"paused": null}}`)
	c.expectUpgraded()
	c.must(c.CheckNoMarks(c.ctx))
	c.expectUpgradedOnce("cp1", "w1")
}

func TestAFailedWorkerIsNotTriedAgainUnaskedAtTheOtherEnd(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "after-a-failure", 1, nil)
	worker := c.Host("w1")
	worker.FailKubeadm(pretend.BeforeChange, pretend.Always)
	c.must(c.RequestUpgrade(c.ctx, lab.NewVersion))
	c.until("w1 has failed", func() bool { return c.machineUpgrade("w1").Status.Phase == inplacev1.MachineUpgradeFailed })
	failed, attempts := c.machineUpgrade("w1"), len(worker.KubeadmUpgrades())
	c.Expect(failed.Status.RolledBack).To(BeTrue())
	worker.FailKubeadm(pretend.BeforeChange, 0)

	c.move()
	c.expectSays(outcome.Of(failed).Reason, "delete that MachineUpgrade to try again")
	c.throughout(func() { c.Expect(worker.KubeadmUpgrades()).To(HaveLen(attempts)) })
	c.Expect(c.machineUpgrade("w1").Status).To(And(
		HaveField("Phase", inplacev1.MachineUpgradeFailed), HaveField("NodeChanged", true), HaveField("RolledBack", true),
		HaveField("Log", ContainElement(failed.Status.Log[len(failed.Status.Log)-1])),
	))
	node := &corev1.Node{}
	c.must(c.Workload.Get(c.ctx, client.ObjectKey{Name: "w1"}, node))
	c.Expect(node.Spec.Unschedulable).To(BeFalse())

	c.must(c.home.Client.Delete(c.ctx, c.machineUpgrade("w1")))
	c.expectUpgraded()
	c.must(c.CheckNoMarks(c.ctx))
	c.expectUpgradedOnce("cp1")
	c.Expect(worker.KubeadmUpgrades()).To(HaveLen(attempts + 1))
}
