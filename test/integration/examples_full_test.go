//go:build e2efull

package integration

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// standstill is how long a rollout that must not go on is watched.
const standstill = 3 * time.Second

// example reads a policy from docs/rollouts.md, and has the real API server admit it as it is written.
func example(t *testing.T, heading string) *inplacev1.UpgradePolicy {
	t.Helper()
	g, policy := NewWithT(t), &inplacev1.UpgradePolicy{}
	g.Expect(rig.RecipeYAML(heading, policy)).To(Succeed())
	g.Expect(client.NewNamespacedClient(rig.Client, metav1.NamespaceDefault).Create(t.Context(), policy.DeepCopy(), client.DryRunAll)).To(Succeed())
	return policy
}

// under makes the policy the cluster's, with the lab's access and source.
func under(policy *inplacev1.UpgradePolicy) func(*lab.Objects) {
	return func(o *lab.Objects) {
		policy.Namespace, policy.Spec.Access, policy.Spec.Source = o.Policy.Namespace, o.Policy.Spec.Access, o.Policy.Spec.Source
		maps.Copy(o.Cluster.Labels, policy.Spec.ClusterSelector.MatchLabels)
		o.Policy = policy
	}
}

func TestFullExampleOfACautiousProductionCluster(t *testing.T) {
	t.Parallel()
	g, policy := NewWithT(t), example(t, "A cautious production cluster")
	opening := nextOpeningOnSaturday(g, &policy.Spec.Windows[0])
	c := newCluster(t, 1, 4, under(policy))
	workers := c.nodes("w")
	c.runPod("crashing", workers[3], nil)
	c.setPodReady("crashing", corev1.ConditionFalse)

	c.request(nextMinor)
	upgrade := c.expect(inplacev1.ClusterUpgradeWaiting, "AwaitingApproval", "demo-cp@"+nextMinor)
	c.patch(upgrade, `{"spec": {"approved": ["demo-pc"]}}`)
	g.Eventually(c.ctx, func() []inplacev1.Finding { return read(c, upgrade).Status.Findings }).WithPolling(time.Second).Should(ContainElement(And(
		HaveField("Check", "InvalidApproval"), HaveField("Severity", "Warning"), HaveField("Message", ContainSubstring(`"demo-pc"`)))))
	c.expectWaiting("AwaitingApproval")

	c.patch(upgrade, `{"spec": {"approved": ["demo-cp@%s"]}}`, nextMinor)
	g.Expect(c.expect(inplacev1.ClusterUpgradeWaiting, "OutsideWindow", "spec.ignoreWindows").Status.NextWindowAt.Time).To(BeTemporally("==", opening))
	c.expectUntouched()

	c.patch(upgrade, `{"spec": {"ignoreWindows": true}}`)
	g.Expect(c.expect(inplacev1.ClusterUpgradeWaiting, "UnreadyPods", "kube-system/crashing").Status.NextWindowAt).To(BeZero())
	c.expectUntouched()
	c.setPodReady("crashing", corev1.ConditionTrue)

	c.expectWaiting("Soaking", c.machine(workers[0]).Name)
	c.expectInFlight()
	c.expectUnchanged(workers[1:]...)
	c.must(c.CheckUnheld(c.ctx))

	release := c.gateAll(workers[1:3])
	c.patch(policy, `{"spec": {"workers": {"soak": "15s"}}}`)
	c.expectInFlight(workers[1:3]...)
	soaked := c.enteredAt(workers[1], inplacev1.MachineUpgradeChecking).Sub(c.enteredAt(workers[0], inplacev1.MachineUpgradeCleaningUp))
	g.Expect(soaked).To(BeNumerically(">", 14*time.Second), "a phase's start is stored in whole seconds")
	release()
	c.expectUpgraded(nextMinor)
}

// nextOpeningOnSaturday works it out without the product's code. On a Saturday, it moves the window to Monday first.
func nextOpeningOnSaturday(g *WithT, window *inplacev1.Window) time.Time {
	g.Expect(window.Schedule).To(Equal("0 2 * * 6"))
	zone, err := time.LoadLocation(window.TimeZone)
	g.Expect(err).NotTo(HaveOccurred())
	now, day := time.Now().In(zone), time.Saturday
	if now.Weekday() == day {
		window.Schedule, day = "0 2 * * 1", time.Monday
	}
	return time.Date(now.Year(), now.Month(), now.Day()+int(day-now.Weekday()+7)%7, 2, 0, 0, 0, zone)
}

func TestFullExampleOfASingleNodeEdgeSite(t *testing.T) {
	t.Parallel()
	g, policy := NewWithT(t), example(t, "A single-node edge site")
	zone, err := time.LoadLocation(policy.Spec.Windows[0].TimeZone)
	g.Expect(err).NotTo(HaveOccurred())
	daily := func(at time.Time) string { return fmt.Sprintf("%d %d * * *", at.In(zone).Minute(), at.In(zone).Hour()) }
	policy.Spec.Windows[0].Schedule = daily(time.Now().Add(12 * time.Hour))
	c := newCluster(t, 1, 0, under(policy))
	c.runPod("till", "cp1", nil)
	reached, release := c.gate("cp1")

	c.request(nextMinor)
	c.expectWaiting("OutsideWindow")
	g.Expect(c.Host("cp1").Staged()).To(ConsistOf(nextMinor))
	c.expectUntouched()

	opening := time.Now().Add(10*time.Second + time.Minute).Truncate(time.Minute)
	sooner := read(c, policy)
	before := sooner.DeepCopy()
	sooner.Spec.Windows[0].Schedule = daily(opening)
	c.must(rig.Client.Patch(c.ctx, sooner, client.MergeFrom(before)))
	reached()
	g.Expect(c.enteredAt("cp1", inplacev1.MachineUpgradeChecking)).To(BeTemporally(">=", opening))
	g.Expect(c.node("cp1").Spec.Unschedulable).To(BeFalse())
	release()
	c.expectUpgraded(nextMinor)
	g.Expect(c.hasPod("till")).To(BeTrue())
}

func TestFullExampleOfAStoragePool(t *testing.T) {
	t.Parallel()
	g, policy := NewWithT(t), example(t, "A Ceph-style storage pool")
	for i := range policy.Spec.Hooks {
		hook := &policy.Spec.Hooks[i]
		hook.Script = "echo $INPLACE_HOOK $INPLACE_NODE >> /ceph\n"
		if hook.Point == inplacev1.AfterMachine {
			hook.Script += "until test -e /healthy; do sleep 1; done"
		}
	}
	c := newCluster(t, 1, 2, under(policy))
	others := c.nodes("w")
	set, err := c.AddMachineSet(c.ctx, "storage", oldVersion, 2)
	c.must(err)
	c.patch(&clusterv1.MachineSet{ObjectMeta: c.meta(set.Name)}, `{"metadata": {"labels": {"role": "storage"}}}`)
	c.remember()
	storage := slices.DeleteFunc(c.nodes("w"), func(node string) bool { return slices.Contains(others, node) })
	calls := func(node string) string {
		text, _ := c.ReadFile(c.ctx, node, "/ceph") // No file, no calls.
		return text
	}

	release := c.gateAll(others)
	c.request(nextMinor)
	c.expectInFlight(others...)
	release()

	for i, node := range storage {
		c.expect(inplacev1.ClusterUpgradeUpgrading, "RunningHook", "recovered", c.machine(node).Name)
		c.expectInFlight()
		c.expectUnchanged(storage[i+1:]...)
		g.Expect(storage[i+1:]).NotTo(ContainElement(WithTransform(calls, Not(BeEmpty()))))
		c.must(c.WriteFile(c.ctx, node, "/healthy", ""))
	}
	c.expectUpgraded(nextMinor)
	for _, node := range storage {
		g.Expect(calls(node)).To(Equal(fmt.Sprintf("noout %s\nrecovered %[1]s\n", node)))
	}
	g.Expect(append(others, "cp1")).To(HaveEach(WithTransform(calls, BeEmpty())))
}

func (c *cluster) setPodReady(name string, ready corev1.ConditionStatus) {
	c.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}}
	c.must(c.Workload.Status().Patch(c.ctx, pod, mergePatch(`{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, ready)))
}

func (c *cluster) gateAll(nodes []string) (release func()) {
	var releases []func()
	for _, node := range nodes {
		_, release := c.gate(node)
		releases = append(releases, release)
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// expectInFlight waits until just these nodes are in flight, and checks that it stays so.
func (c *cluster) expectInFlight(nodes ...string) {
	c.t.Helper()
	check := func() error {
		upgrades, err := c.MachineUpgrades(c.ctx)
		for i := range upgrades {
			if m := &upgrades[i]; machineupgrades.InFlight(m) != slices.Contains(nodes, m.Spec.NodeName) {
				return errors.Errorf("%s is %s with the goal %s; want only %v in flight", m.Spec.NodeName, m.Status.Phase, m.Spec.Goal, nodes)
			}
		}
		if err == nil && len(upgrades) < len(c.before.OfKind("Machine")) {
			return errors.New("not every Machine is being staged yet")
		}
		return err
	}
	c.eventually(check)
	c.throughout(standstill, check)
}

// enteredAt returns when the node's MachineUpgrade came to that phase.
func (c *cluster) enteredAt(node string, phase inplacev1.MachineUpgradePhase) time.Time {
	c.t.Helper()
	for _, timing := range c.machineUpgrade(node).Status.Timings {
		if timing.Phase == phase {
			return timing.StartedAt.Time
		}
	}
	c.t.Fatalf("%s has not come to %s", node, phase)
	return time.Time{}
}
