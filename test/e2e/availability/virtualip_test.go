//go:build e2e && e2efull

package availability

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

const (
	// longestFailover is well over the 4.4 seconds within which another node finds a released Lease, and under the
	// 13 or more in which one runs out that was not released.
	longestFailover = 10 * time.Second

	// aftermath is how long the probe goes on, since a new kubelet may still restart pods after all looks done.
	aftermath = 30 * time.Second
)

var controlPlane = []string{"cp1", "cp2", "cp3"}

func TestUpgradeBehindVirtualIP(t *testing.T) {
	cluster := createCluster(t, 3, 0)
	g, ctx := NewWithT(t), within(t, 30*time.Minute)
	snapshot, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	firstLeader, err := cluster.EtcdLeader(ctx, controlPlane...)
	g.Expect(err).NotTo(HaveOccurred())
	api, err := cluster.StartAPIProbe(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	stopFollowing := cluster.FollowVirtualIP(ctx, controlPlane...)

	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	for _, node := range controlPlane {
		g.Expect(cluster.CheckRunning(ctx, node, lab.NewVersion)).To(Succeed())
	}
	g.Expect(theLab.Consistently(ctx, aftermath, func(ctx context.Context) error {
		return cluster.CheckNothingReplaced(ctx, snapshot)
	})).To(Succeed())

	record := api.Stop()
	tenures, err := stopFollowing()
	g.Expect(err).NotTo(HaveOccurred())
	turns, err := cluster.Turns(ctx, controlPlane...)
	g.Expect(err).NotTo(HaveOccurred())
	t.Logf("%s\nThe address was at %v\n%s", record.Summary(), tenures, turns.Timeline(record))

	g.Expect(turns).To(HaveEach(HaveField("Method", inplacev1.MethodOneRestart)))
	before, after := tenures[0], tenures[len(tenures)-1]
	g.Expect([]lab.Tenure{before, after}).To(HaveEach(HaveField("Holders", HaveLen(1))))
	holder, last := before.Holders[0], turns[len(turns)-1]
	// From the last time that the first holder was seen alone with the address, to the first time that the second was.
	failover := probe.Span{Start: before.End, End: after.Start}

	t.Run("the holder goes last", func(t *testing.T) {
		NewWithT(t).Expect(last.Node).To(Equal(holder))
	})

	t.Run("the address moves once, in the holder's turn", func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(after.Holders).NotTo(ContainElement(holder))
		// The Lease is released before the address, so the successor may have it a moment early.
		g.Expect(tenures[1 : len(tenures)-1]).To(Or(
			BeEmpty(), HaveExactElements(heldBy()), HaveExactElements(heldBy(holder, after.Holders[0]))))
		g.Expect(failover.Overlaps(last.Span())).To(BeTrue(), "the failover was at %s", failover)
		g.Expect(failover.Duration()).To(BeNumerically("<", longestFailover))
	})

	t.Run("only the failover fails requests", func(t *testing.T) {
		unexcused := record.Failed().Where(func(s probe.Sample) bool { return probe.Denied(s.Err) || !s.Span().Overlaps(failover) })
		NewWithT(t).Expect(unexcused.String()).To(BeEmpty(), "the failover was at %s", failover)
	})

	t.Run("etcd's leader goes as late as it can, and hands over", func(t *testing.T) {
		g := NewWithT(t)
		leader, err := cluster.EtcdLeader(ctx, controlPlane...)
		g.Expect(err).NotTo(HaveOccurred())
		// A leader that is not the holder goes before it, and may hand over to it.
		place, elections := 2, uint64(1)
		if firstLeader.Node != holder {
			place, elections = 1, 2
		}
		g.Expect(turns[place].Node).To(Equal(firstLeader.Node))
		g.Expect(leader.Term).To(And(BeNumerically(">", firstLeader.Term), BeNumerically("<=", firstLeader.Term+elections)))
		g.Expect(cluster.CheckHandedOver(ctx, leader)).To(Succeed())
	})
}
