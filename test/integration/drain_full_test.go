//go:build e2efull

package integration

import (
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func twoAtOnce(o *lab.Objects) { o.Policy.Spec.Workers.MaxUnavailable = new(intstr.FromInt32(2)) }

func drainTimeout(timeout time.Duration) func(*lab.Objects) {
	return func(o *lab.Objects) { o.Policy.Spec.Drain.Timeout = &metav1.Duration{Duration: timeout} }
}

func (c *cluster) awaitFailedDrain(node string) *inplacev1.MachineUpgrade {
	c.t.Helper()
	var upgrade *inplacev1.MachineUpgrade
	c.until("the drain of "+node+" has failed and let go", func() bool {
		upgrade = c.machineUpgrade(node)
		return outcome.Of(upgrade).Reason == "DrainBlocked" && machineupgrades.AtRest(upgrade)
	})
	return upgrade
}

func (c *cluster) expectInService(node string) {
	c.t.Helper()
	c.expectUnchanged(node)
	if c.keptFromAutoscaler(node) || metav1.HasAnnotation(c.machine(node).ObjectMeta, clusterv1.MachineSkipRemediationAnnotation) {
		c.t.Fatalf("%s is still shielded, or kept from the autoscaler", node)
	}
}

func (c *cluster) keptFromAutoscaler(node string) bool {
	return c.node(node).Annotations[lab.ScaleDownDisabled] == "true"
}

func drainWarning(check, says string) OmegaMatcher {
	return And(HaveField("Severity", "Warning"), HaveField("Check", check), HaveField("Message", ContainSubstring(says)))
}

func TestFullABlockedDrainIsForetoldTimesOutAndIsBypassedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newCluster(t, 1, 2, drainTimeout(20*time.Second), func(o *lab.Objects) { o.Policy.Spec.Drain.EmptyDirPods = inplacev1.PodBlock })
	first, second := c.nodes("w")[0], c.nodes("w")[1]
	c.runPod("db", first, nil)
	c.protect("db-budget", "db")
	c.runPod("web", first, nil)
	c.protect("web-a", "web")
	c.protect("web-b", "web")
	c.runPod("cache", first, nil, func(pod *corev1.Pod) { pod.Spec.Volumes = []corev1.Volume{{Name: "scratch"}} })

	t.Log("A dry run foretells it all")
	dryRun := &inplacev1.ClusterUpgrade{ObjectMeta: c.meta("dry"), Spec: inplacev1.ClusterUpgradeSpec{ClusterName: c.Name, Version: nextMinor, DryRun: true}}
	c.must(rig.Client.Create(c.ctx, dryRun))
	c.until("the dry run has ended", func() bool { return !read(c, dryRun).Status.FinishedAt.IsZero() })
	g.Expect(read(c, dryRun).Status.Findings).To(ContainElements(
		drainWarning("DisruptionBudget", "kube-system/db-budget"), drainWarning("DisruptionBudget", "kube-system/web-a, kube-system/web-b"),
		drainWarning("UnmanagedPods", "kube-system/db"), And(HaveField("Severity", "Error"), HaveField("Check", "EmptyDirData")),
	))
	c.must(rig.Client.Delete(c.ctx, dryRun))
	c.until("the dry run has gone", func() bool { return len(c.upgrades()) == 0 })

	t.Log("Block stops the upgrade before any change")
	c.request(nextMinor)
	c.expectStalled("EmptyDirData", "kube-system/cache")
	c.expectUntouched()
	c.patch(c.Created.Policy, `{"spec": {"drain": {"emptyDirPods": "Keep"}}}`)

	t.Log("Pods and budgets are named at once, and in words that stay")
	named := []string{"Pod kube-system/db", "kube-system/db-budget", "Pod kube-system/web", "kube-system/web-a, kube-system/web-b"}
	upgrade := c.expect(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", named...)
	written := c.machineUpgrade(first).ResourceVersion
	g.Consistently(func() string { return c.machineUpgrade(first).ResourceVersion }, 3*time.Second, 500*time.Millisecond).Should(Equal(written))

	t.Log("At the timeout the node goes back into service")
	c.expectStalled("DrainBlocked", append(named, "delete MachineUpgrade/")...)
	c.awaitFailedDrain(first)
	c.expectInService(first)
	c.expectInService(second)
	g.Expect([]bool{c.hasPod("db"), c.hasPod("web"), c.hasPod("cache")}).To(HaveEach(true))

	t.Log("Delete takes effect once the policy is taken up again")
	c.patch(c.Created.Policy, `{"spec": {"drain": {"timeout": "2s", "onTimeout": "Delete"}}}`)
	c.must(rig.Client.Delete(c.ctx, &inplacev1.PinnedPolicy{ObjectMeta: c.meta(upgrade.Name)}))
	c.retry(first)
	g.Expect(c.expectUpgraded(nextMinor).Status.Findings).To(ContainElements(
		drainWarning("PodsDeleted", "kube-system/db, kube-system/web"), drainWarning("PodsLeftOnNode", "kube-system/cache"),
	))
	g.Expect([]bool{c.hasPod("db"), c.hasPod("web"), c.hasPod("cache")}).To(Equal([]bool{false, false, true}))
}

// watchCordons sees every change of a Node. What it returns ends that, and tells the most that were cordoned at once.
func (c *cluster) watchCordons() (most func() int) {
	ctx, cancel := context.WithCancel(c.ctx)
	changes, err := c.Workload.Watch(ctx, &corev1.NodeList{})
	c.must(err)
	result := make(chan int, 1)
	go func() {
		cordoned, peak := map[string]bool{}, 0
		for change := range changes.ResultChan() {
			if node, isNode := change.Object.(*corev1.Node); isNode && node.Spec.Unschedulable {
				cordoned[node.Name] = true
			} else if isNode {
				delete(cordoned, node.Name)
			}
			peak = max(peak, len(cordoned))
		}
		result <- peak
	}()
	return func() int {
		if len(result) > 0 {
			c.t.Error("the watch of Nodes ended early")
		}
		cancel()
		return <-result
	}
}

func TestFullDrainsThatFailAgainAndAgainKeepThePace(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 4, twoAtOnce, drainTimeout(5*time.Second))
	workers := c.nodes("w")
	for _, node := range workers {
		c.runPod("db-"+node, node, nil, func(pod *corev1.Pod) { pod.Labels["app"] = "db" })
	}
	budget := c.protect("db-budget", "db")
	mostCordoned := c.watchCordons()

	c.request(nextMinor)
	for round := range 3 {
		// The first drain to fail stops the other, unless that has failed too by then.
		var failed []*inplacev1.MachineUpgrade
		c.until("a drain has failed, and no other goes on", func() bool {
			all, err := c.MachineUpgrades(c.ctx)
			c.must(err)
			failed = nil
			for i, m := range all {
				if m.Status.Phase == inplacev1.MachineUpgradeFailed {
					failed = append(failed, &all[i])
				}
			}
			return len(failed) > 0 && !slices.ContainsFunc(all, func(m inplacev1.MachineUpgrade) bool { return machineupgrades.InFlight(&m) || finalizer.On(&m) })
		})
		c.expectStalled("DrainBlocked", "db-budget")
		for _, node := range workers {
			c.expectInService(node)
		}
		if round == 2 {
			c.must(c.Workload.Delete(c.ctx, budget))
		}
		for _, upgrade := range failed {
			c.must(rig.Client.Delete(c.ctx, upgrade))
		}
		c.until("they have gone", func() bool {
			return !slices.ContainsFunc(failed, func(m *inplacev1.MachineUpgrade) bool { return c.machineUpgrade(m.Spec.NodeName).UID == m.UID })
		})
	}
	c.expectUpgraded(nextMinor)
	if most := mostCordoned(); most != 2 {
		t.Errorf("up to %d nodes were cordoned at once, want 2", most)
	}
}

func TestFullACancelUndoesADrainAndFinishesKubeadm(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 3, twoAtOnce)
	workers := c.nodes("w")
	upgrading, draining, waiting := workers[0], workers[1], workers[2]
	c.runPod("db", draining, nil)
	c.protect("db-budget", "db")
	reached, release := c.gate(upgrading)
	c.request(nextMinor)
	reached()
	c.expect(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", "2 Machines are in flight", "kube-system/db", "db-budget")

	c.withdraw()
	c.until("the drain has stopped", func() bool { return machineupgrades.AtRest(c.machineUpgrade(draining)) })
	c.expectInService(draining)
	if !c.node(upgrading).Spec.Unschedulable || !c.keptFromAutoscaler(upgrading) {
		t.Error("a node lost its marks while kubeadm ran")
	}
	release()
	c.expect(inplacev1.ClusterUpgradeCancelled, "Cancelled")
	c.must(c.CheckNoMarks(c.ctx))
	c.expectUnchanged(draining, waiting)
	if runs, declares := c.node(upgrading).Status.NodeInfo.KubeletVersion, c.machine(upgrading).Spec.Version; runs != nextMinor || declares != nextMinor || !c.hasPod("db") {
		t.Errorf("the finished node runs %s and declares %s; the pod is there: %t", runs, declares, c.hasPod("db"))
	}
}

// It kills the manager, so it does not run beside others.
func TestFullMarksByOthersSurviveAManagerRestart(t *testing.T) {
	c := newCluster(t, 1, 2, twoAtOnce)
	c.must(c.Workload.Patch(c.ctx, c.node("w1"), mergePatch(`{"metadata": {"annotations": {%q: "true"}}, "spec": {"unschedulable": true}}`, lab.ScaleDownDisabled)))
	reached, release := c.gate("w1")
	c.request(nextMinor)
	reached()
	rig.KillManager()
	release()

	c.expectSucceeded(nextMinor)
	c.must(c.nodesAreAt(nextMinor))
	if !c.node("w1").Spec.Unschedulable || !c.keptFromAutoscaler("w1") {
		t.Errorf("someone else's marks were removed: %+v", c.node("w1"))
	}
	c.must(c.Workload.Patch(c.ctx, c.node("w1"), mergePatch(`{"metadata": {"annotations": {%q: null}}, "spec": {"unschedulable": null}}`, lab.ScaleDownDisabled)))
	c.must(c.CheckNoMarks(c.ctx))
}

func TestFullASingleNodeIsNeitherCordonedNorDrained(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newCluster(t, 1, 0)
	c.runPod("app", "cp1", nil)
	c.protect("app-budget", "app")
	mostCordoned := c.watchCordons()
	c.request(nextMinor)
	g.Expect(c.expectUpgraded(nextMinor).Status.Findings).To(ContainElement(drainWarning("PodsLeftOnNode", "kube-system/app")))
	g.Expect(c.hasPod("app")).To(BeTrue())
	g.Expect(mostCordoned()).To(BeZero())
}

func TestFullWhatAnUpgradeNeedsIsNotEvictedByTwoDrainsAtOnce(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	c := newCluster(t, 1, 3, twoAtOnce)
	workers := c.nodes("w")
	label := func(key, value string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Labels[key] = value } }
	c.runPod("manager", workers[0], nil, label("app.kubernetes.io/name", "capi-inplace-manager"))
	c.runPod("provider", workers[0], nil, label(clusterv1.ProviderNameLabel, "cluster-api"))
	c.runPod("webhook-1", workers[0], nil, label("app", "webhook"))
	c.runPod("webhook-2", workers[1], nil, label("app", "webhook"))
	c.runPod("movable", workers[1], nil)
	c.must(c.Workload.Create(c.ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "webhook"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "webhook"}, Ports: []corev1.ServicePort{{Port: 443}}},
	}))
	// It has no rules, and so is never called.
	_, err := kubernetes.NewForConfigOrDie(c.WorkloadConfig).AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(c.ctx,
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "webhook"}, Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "webhook.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: "webhook"}},
		}}}, metav1.CreateOptions{})
	c.must(err)

	c.request(nextMinor)
	g.Expect(c.expectUpgraded(nextMinor).Status.Findings).To(ContainElements(
		And(drainWarning("PodsLeftOnNode", "kube-system/manager"), drainWarning("PodsLeftOnNode", "kube-system/provider")),
	))
	g.Expect([]bool{c.hasPod("manager"), c.hasPod("provider"), c.hasPod("webhook-1") || c.hasPod("webhook-2"), !c.hasPod("movable")}).To(HaveEach(true))
}

func TestFullNoNodeStartsWhileAnUpgradedOneIsNotReady(t *testing.T) {
	t.Parallel()
	const soak = 15 * time.Second
	// The soak is long until the canary has failed, so that a slow machine cannot miss it.
	c := newCluster(t, 1, 3, func(o *lab.Objects) { o.Policy.Spec.Workers.Soak = &metav1.Duration{Duration: time.Hour} })
	workers := c.nodes("w")
	canary := c.Host(workers[0])
	staysUntouched := func(period time.Duration, node string) {
		t.Helper()
		c.expectWaiting("NodeUnhealthy", c.machine(workers[0]).Name)
		c.throughout(period, func() error { c.expectInService(node); return nil })
	}
	reached, release := c.gate(workers[1])
	c.request(nextMinor)

	t.Log("The canary fails during its soak, which begins anew once it is back")
	c.expectWaiting("Soaking")
	c.must(canary.SetNodeReady(false))
	c.expectWaiting("NodeUnhealthy")
	c.patch(c.Created.Policy, `{"spec": {"workers": {"soak": %q}}}`, soak)
	staysUntouched(soak, workers[1])
	back := time.Now().Truncate(time.Second) // As a Node's condition has it.
	c.must(canary.SetNodeReady(true))
	reached()
	if !slices.ContainsFunc(c.machineUpgrade(workers[1]).Status.Timings, func(timing inplacev1.Timing) bool {
		return timing.Phase == inplacev1.MachineUpgradeChecking && timing.Step == "" && timing.StartedAt.Sub(back) >= soak
	}) {
		t.Errorf("the next node started within %s of the canary's return", soak)
	}

	t.Log("It fails again after the soak")
	c.must(canary.SetNodeReady(false))
	release()
	c.until("the node in flight has finished", func() bool { return machineupgrades.Verified(c.machineUpgrade(workers[1])) })
	staysUntouched(afterwards, workers[2])
	c.must(canary.SetNodeReady(true))
	c.expectUpgraded(nextMinor)
}

func TestFullMachinesComeAndGoWhileTheAutoscalerIsKeptOffTheOneInFlight(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 3, withImages, func(o *lab.Objects) {
		o.Policy.Spec.Workers.Declare, o.Policy.Spec.Drain.When = inplacev1.DeclareBefore, inplacev1.DrainNever
	})
	workers := c.nodes("w")
	c.runPod("app", workers[0], nil)
	mostCordoned := c.watchCordons()
	reached, release := c.gate(workers[0])
	c.request(nextMinor)
	reached()
	if !c.keptFromAutoscaler(workers[0]) || c.keptFromAutoscaler(workers[1]) || !c.hasPod("app") || mostCordoned() > 0 {
		t.Fatal("want only the node in flight kept from the autoscaler, and none drained")
	}

	// As the autoscaler does both.
	c.scaleTo(4)
	c.patch(c.machine(workers[1]), `{"metadata": {"annotations": {%q: "yes"}}}`, clusterv1.DeleteMachineAnnotation)
	c.scaleTo(3)
	if now := c.nodes("w"); slices.Contains(now, workers[1]) || !slices.Contains(now, "w4") {
		t.Fatalf("the workers are %q", now)
	}
	c.remember()
	release()
	c.expectUpgraded(nextMinor)
}

func TestFullAMinorDrainsThePodsThatCanMoveAndAPatchNone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 2)
	c.runPod("movable", "w1", nil)
	c.runPod("pinned", "w1", map[string]string{corev1.LabelHostname: "w1"})

	c.request(nextPatch)
	c.expectUpgraded(nextPatch)
	if !c.hasPod("movable") {
		t.Fatal("a patch evicted a pod")
	}

	reached, release := c.gate("w1")
	c.request(nextMinor)
	reached()
	if cordoned := c.node("w1").Spec.Unschedulable; !cordoned || c.hasPod("movable") || !c.hasPod("pinned") {
		t.Errorf("while kubeadm runs: cordoned %t, the movable pod there %t, the pinned pod there %t", cordoned, c.hasPod("movable"), c.hasPod("pinned"))
	}
	release()
	c.expectUpgraded(nextMinor)
}

func TestFullTheOnlyWorkerKeepsItsPods(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.runPod("app", "w1", nil)
	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	if !c.hasPod("app") {
		t.Error("a pod was evicted that the tainted control plane cannot take")
	}
}
