//go:build e2e && e2efull

package rollout

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	oldVersion, newVersion = lab.OldVersion, lab.NewVersion

	// namedWithin is the promise for a drain that a budget blocks.
	namedWithin  = 30 * time.Second
	drainTimeout = 40 * time.Second
)

func TestAnOperatorSteersARolloutUnderLoad(t *testing.T) {
	g := NewWithT(t)
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Minute)
	defer cancel()
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: "rollout", Name: "prod", Version: oldVersion, ControlPlanes: 1, Workers: 3,
		Edit: func(o *lab.Objects) {
			o.Policy.Spec.Workers.Approval = inplacev1.ApprovalManual
			o.Policy.Spec.Drain.Timeout = &metav1.Duration{Duration: drainTimeout}
		},
	})
	g.Expect(err).NotTo(HaveOccurred())
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	web, err := cluster.DeployWeb(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	load := web.StartProbe(ctx)

	workers := site{g, cluster, t, ctx}.workers()
	first, second, third := workers[0], workers[1], workers[2]
	var database, queue protected

	step(t, cluster, "workers await their approval unheld", func(s site) {
		database, queue = s.protect("database", first), s.protect("queue", second)
		s.Expect(s.RequestUpgrade(s.ctx, newVersion)).To(Succeed())
		s.await(inplacev1.ClusterUpgradeWaiting, "AwaitingApproval", first.Name+" and 2 more")
		s.Expect(s.CheckRunning(s.ctx, "cp1", newVersion)).To(Succeed())
		s.expectAtRest(oldVersion, oldVersion, oldVersion)
	})

	step(t, cluster, "a budget that allows nothing is named and never bypassed", func(s site) {
		approved := time.Now()
		s.plugin("approve", first.Name)
		s.await(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", database.names()...)
		s.t.Logf("Named %s after the approval", time.Since(approved).Round(time.Millisecond))
		s.Expect(time.Since(approved)).To(BeNumerically("<", namedWithin))
		s.Expect(s.node(first).Spec.Unschedulable).To(BeTrue())

		s.await(inplacev1.ClusterUpgradeStalled, "DrainBlocked", database.names()...)
		s.Eventually(s.ctx, func() bool { return s.node(first).Spec.Unschedulable }).WithPolling(time.Second).Should(BeFalse())
		s.expectSpared(database)
	})

	step(t, cluster, "the failure keeps an approved machine from starting", func(s site) {
		s.labelApproved(third, `"`+newVersion+`"`)
		s.expectAtRest(oldVersion, oldVersion, oldVersion)
	})

	step(t, cluster, "a suspension lets the retried machine finish and starts no other", func(s site) {
		s.plugin("retry")
		s.await(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", database.names()...)
		s.plugin("suspend")
		s.expectSpared(database)
		s.Expect(s.Workload.Delete(s.ctx, database.budget)).To(Succeed())
		s.await(inplacev1.ClusterUpgradeSuspended, "Suspended")
		s.expectAtRest(newVersion, oldVersion, oldVersion)
	})

	step(t, cluster, "a resume starts the labelled machine alone", func(s site) {
		s.plugin("resume")
		s.await(inplacev1.ClusterUpgradeWaiting, "AwaitingApproval", second.Name+" left")
		s.expectAtRest(newVersion, oldVersion, newVersion)
		s.labelApproved(third, "null") // It is the operator's, and would count as a mark that was left.
	})

	step(t, cluster, "a cancel in a drain leaves no mark and records the upgraded machines", func(s site) {
		s.plugin("approve", second.Name)
		s.await(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", queue.names()...)
		s.Expect(s.node(second).Spec.Unschedulable).To(BeTrue())
		s.plugin("cancel")
		s.await(inplacev1.ClusterUpgradeCancelled, "Cancelled")
		s.Expect(s.CheckNoMarks(s.ctx)).To(Succeed())
		s.expectSpared(queue)
		s.Expect(s.workers()).To(HaveExactElements(
			HaveField("Spec.Version", newVersion), HaveField("Spec.Version", oldVersion), HaveField("Spec.Version", newVersion)))
		s.expectAtRest(newVersion, oldVersion, newVersion)
		s.Expect(s.CheckNothingReplaced(s.ctx, before)).To(Succeed())
	})

	step(t, cluster, "a new request finishes the rest", func(s site) {
		s.Expect(s.Workload.Delete(s.ctx, queue.budget)).To(Succeed())
		s.Expect(s.RequestUpgrade(s.ctx, newVersion)).To(Succeed())
		s.await(inplacev1.ClusterUpgradeWaiting, "AwaitingApproval", second.Name+" left")
		s.plugin("approve")
		s.Expect(s.await(inplacev1.ClusterUpgradeSucceeded, "Succeeded").Status.Progress).To(Equal("1/1"))
		s.Expect(theLab.Eventually(s.ctx, func(ctx context.Context) error { return s.CheckUpgraded(ctx, before, newVersion) })).To(Succeed())
		for _, worker := range workers {
			s.Expect(s.CheckRunning(s.ctx, worker.Status.NodeRef.Name, newVersion)).To(Succeed())
		}
		s.expectAtRest(newVersion, newVersion, newVersion)
	})

	step(t, cluster, "the workload has served throughout", func(s site) {
		record := load.Stop()
		s.t.Log(record.Summary())
		s.Expect(len(record)).To(BeNumerically(">", 100))
		s.Expect(record.Failed().String()).To(BeEmpty())
	})
}

func (s site) labelApproved(machine *clusterv1.Machine, valueAsJSON string) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %s}}}`, inplacev1.ApprovedLabel, valueAsJSON)
	s.Expect(theLab.Client.Patch(s.ctx, machine.DeepCopy(), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
}
