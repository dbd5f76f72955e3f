//go:build e2e && e2efull

package faults

import (
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

func TestOneOfThreeDies(t *testing.T) {
	c := newChain(t, lab.ClusterSpec{Name: "quorum", ControlPlanes: 3, Edit: func(o *lab.Objects) {
		o.MachineDeployment = nil // Abandoning would leave it at the old version.
	}})
	// The manager chooses the order.
	var first, second string
	waiting := []string{"cp1", "cp2", "cp3"}
	catchNext := func(l *link) (string, func()) {
		node, thaw := l.catchMidway(waiting...)
		waiting = slices.DeleteFunc(waiting, func(name string) bool { return name == node })
		return node, thaw
	}

	c.then("a new API server that does not start is rolled back, and its member of etcd too", func(l *link) {
		var repairs []func()
		for _, node := range waiting {
			repairs = append(repairs, l.inflicted(l.BreakAPIServer(l.ctx, node, lab.NewVersion)))
		}
		l.request()
		var thaw func()
		first, thaw = l.catchMidway(waiting...)
		thaw()
		status := l.expectRolledBack(first, "kube-apiserver", artifacts.UnknownFeatureGate)
		l.also(status.Warnings).NotTo(haveWarning(job.EtcdKept))
		l.expectAt(first, lab.OldVersion)
		l.expectReleased()
		for _, repair := range repairs {
			repair()
		}
	})

	c.then("the first is upgraded, though SSH is lost for two minutes", func(l *link) {
		l.retry(first)
		var thaw func()
		first, thaw = catchNext(l)
		reconnect := l.inflicted(l.CutSSH(l.ctx, first))
		thaw()
		l.expectGoesOnUnseen(first, func(context.Context) error {
			if status := l.machineUpgrade(first).Status; status.Phase != inplacev1.MachineUpgradeUpgrading {
				return errors.Errorf("the manager has gone on to %s without news from the node", status.Phase)
			}
			return nil
		})
		reconnect()
		second, _ = catchNext(l) // Its turn comes at once.
		l.expectMachineUpgraded(first)
	})

	c.then("the second dies for good: the quorum holds and the third is untouched", func(l *link) {
		l.must(l.PowerOff(second))
		l.also(l.expectStalled(second).Message).To(ContainSubstring("abandon"))
		stalled := time.Now()
		l.expectUntouched(waiting[0])
		l.expectAt(first, lab.NewVersion)
		writes, _ := l.writer.Since(stalled)
		l.also(writes).To(BeNumerically(">", 0), "the cluster takes no writes")
		l.also(l.held()).To(BeTrue(), "the Cluster was released")
		l.also(l.CheckNothingReplaced(l.ctx, l.before)).To(Succeed())
	})

	c.then("abandoning lets Cluster API repair the cluster", func(l *link) {
		kept, err := l.MachineOf(l.ctx, first)
		l.must(err)
		dead, err := l.MachineOf(l.ctx, second)
		l.must(err)
		l.patch(l.clusterUpgrade(), `{"spec": {"abandon": %q}}`, l.Name)
		l.until("it is abandoned", func() bool { return l.clusterUpgrade().Status.Phase == inplacev1.ClusterUpgradeCancelled })
		l.also(outcome.Of(l.clusterUpgrade()).Reason).To(Equal("Abandoned"))

		// The API server may take a moment to see that the guard is gone.
		l.eventually(func(ctx context.Context) error { return theLab.Client.Delete(ctx, dead) })
		l.must(theLab.Eventually(l.ctx, func(ctx context.Context) error {
			if err := l.CheckVersion(ctx, lab.NewVersion); err != nil {
				return err
			}
			return l.CheckSettled(ctx)
		}))
		after, err := l.Snapshot(l.ctx)
		l.must(err)
		l.Expect(after.OfKind("Machine")).To(And(HaveLen(3), ContainElement(HaveField("UID", kept.UID))))
		l.Expect(after.OfKind("Node")).To(ConsistOf(HaveField("Name", first), HaveField("Name", "cp4"), HaveField("Name", "cp5")))
		for _, node := range after.OfKind("Node") {
			l.expectAt(node.Name, lab.NewVersion)
		}
		l.also(l.CheckNoMarks(l.ctx)).To(Succeed())
	})
}
