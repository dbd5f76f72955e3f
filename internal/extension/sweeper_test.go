package extension

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

func (r *rig) sweep() {
	r.t.Helper()
	unreachable := func(context.Context, *clusterv1.Cluster) error { return context.DeadlineExceeded }
	_, err := (&sweeper{client: r.Client, cleanWorkload: unreachable}).Reconcile(r.t.Context(), ctrl.Request{NamespacedName: client.ObjectKey{Namespace: "fleet", Name: "edge"}})
	r.must(err)
}

func TestAWithdrawnUpdateIsStoppedAndThenEndsItsTurn(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeDrained)
	r.sweep()
	r.expectGoal(inplacev1.GoalDrain)

	r.unmark("cp1")
	r.sweep()
	r.expectGoal(inplacev1.GoalStop)
	r.Expect(r.claimant()).To(Equal(claimOf("cp1")))

	r.reach(inplacev1.MachineUpgradeCancelled)
	r.sweep()
	r.Expect(r.claimant()).To(BeEmpty())
}

func TestANodeThatHasBegunToChangeIsNotStopped(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeUpgrading)
	r.unmark("cp1")
	r.sweep()
	r.expectGoal(inplacev1.GoalUpgrade)
	r.Expect(r.claimant()).To(Equal(claimOf("cp1")))
}

func TestAFailedMachineKeepsItsTurnUntilItIsDeleted(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeFailed)
	r.sweep()
	r.Expect(r.claimant()).To(Equal(claimOf("cp1")))

	r.must(r.Client.Delete(t.Context(), &clusterv1.Machine{ObjectMeta: named("cp1")}))
	r.sweep()
	r.Expect(r.claimant()).To(BeEmpty())
}

func TestAPausedClusterIsNotSwept(t *testing.T) {
	r := newRig(t)
	r.bringTo(inplacev1.MachineUpgradeStaged)
	edit(r, "edge", func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) })
	r.unmark("cp1")
	r.sweep()
	r.expectGoal(inplacev1.GoalStage)
}

func TestOnlyTheHooksOwnHistoryIsPruned(t *testing.T) {
	r := newRig(t)
	r.claimForClusterUpgrade()
	for prefix, owner := range map[string]client.Object{"hook": &clusterv1.Machine{ObjectMeta: named("w1")}, "other": &inplacev1.ClusterUpgrade{ObjectMeta: named("annotated")}} {
		for age := range historyLimit + 1 {
			name := fmt.Sprint(prefix, age)
			r.must(machineupgrades.Create(t.Context(), r.Client, owner, name, inplacev1.MachineUpgradeSpec{ClusterName: "edge", MachineName: "w1"}))
			edit(r, name, func(m *inplacev1.MachineUpgrade) {
				m.Status.Phase, m.Status.PhaseSince = inplacev1.MachineUpgradeSucceeded, metav1.NewTime(time.Now().Add(-time.Duration(age)*time.Hour))
			})
		}
	}
	r.sweep()
	r.Expect(r.upgrades()).To(And(HaveLen(2*historyLimit+1), Not(ContainElement(HaveField("Name", fmt.Sprint("hook", historyLimit))))))
	r.Expect(r.claimant()).To(Equal("annotated"))
}
