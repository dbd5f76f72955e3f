package workload

import (
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func webhookOf(app string, onFailure admissionv1.FailurePolicyType, pods ...client.Object) []client.Object {
	return append(pods,
		&corev1.Service{ObjectMeta: inApps(app), Spec: corev1.ServiceSpec{Selector: ofApp(app).MatchLabels}},
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: app}, Webhooks: []admissionv1.MutatingWebhook{{
			FailurePolicy: &onFailure, ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "apps", Name: app}},
		}}})
}

func TestWhichPodsADrainLeaves(t *testing.T) {
	var manager appsv1.Deployment
	manifest, err := os.ReadFile("../../config/manager/manager.yaml")
	if err != nil || yaml.Unmarshal(manifest, &manager) != nil {
		t.Fatal("cannot read the manager's Deployment:", err)
	}
	provider := labelled(clusterv1.ProviderNameLabel, "cluster-api")

	for name, c := range map[string]struct {
		objects    []client.Object
		options    inplacev1.DrainOptions
		left, says string
	}{
		"by default, none": {objects: []client.Object{replica("web"), replica("cache", scratch), replica("debug", bare)}},
		"those with emptyDir data": {
			objects: []client.Object{replica("cache", scratch), replica("debug", bare)}, options: inplacev1.DrainOptions{EmptyDirPods: inplacev1.PodKeep},
			left: "cache", says: "Pod apps/cache: emptyDir data, and drain.emptyDirPods is Keep.",
		},
		"those without a controller": {
			objects: []client.Object{replica("cache", scratch), replica("debug", bare)}, options: inplacev1.DrainOptions{UnmanagedPods: inplacev1.PodKeep},
			left: "debug", says: "Pod apps/debug: no controller, and drain.unmanagedPods is Keep.",
		},
		"one with nowhere to go, which then blocks nothing": {
			objects: []client.Object{replica("db", pinned, scratch)}, options: inplacev1.DrainOptions{EmptyDirPods: inplacev1.PodBlock},
			left: "db", says: "Pod apps/db: no other node is open and suits.",
		},
		"the manager as it is shipped": {
			objects: []client.Object{replica("manager", func(pod *corev1.Pod) { pod.Labels = manager.Spec.Template.Labels })},
			left:    "manager", says: "Pod apps/manager: the upgrade's own manager.",
		},
		"silently, ours, finished ones and what Cluster API skips": {
			objects: []client.Object{
				replica("agent", bare, labelled("inplace.cluster.x-k8s.io/agent", "true")),
				replica("done", labelled(clusterv1.PodDrainLabel, "wait-completed"), func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }),
				replica("label", scratch, labelled(clusterv1.PodDrainLabel, "skip")),
				replica("proxy", scratch, daemon), &appsv1.DaemonSet{ObjectMeta: inApps("set")},
				replica("rule", pinned), ruleFor("rule", clusterv1.MachineDrainRuleDrainConfig{Behavior: clusterv1.MachineDrainRuleDrainBehaviorSkip}),
			},
			options: inplacev1.DrainOptions{EmptyDirPods: inplacev1.PodBlock, UnmanagedPods: inplacev1.PodBlock},
			left:    "agent done label proxy rule",
		},
		"a webhook whose other replica is not Ready": {
			objects: webhookOf("policy", admissionv1.Fail, replica("policy-1"), replica("policy-2", onW2, unready)),
			left:    "policy-1", says: "Pod apps/policy-1: the last replica of a webhook.",
		},
		"no webhook that serves elsewhere": {objects: webhookOf("policy", admissionv1.Fail, replica("policy-1"), replica("policy-2", onW2))},
		"no webhook that may fail":         {objects: webhookOf("policy", admissionv1.Ignore, replica("policy-1"))},
		"a provider that runs nowhere else": {
			objects: []client.Object{replica("capi-1", provider), replica("capi-2", provider)},
			left:    "capi-1 capi-2", says: "Pods apps/capi-1, apps/capi-2: the last replica of a Cluster API controller.",
		},
		"no provider that does": {objects: []client.Object{replica("capi-1", provider), replica("capi-2", provider, onW2)}},
	} {
		for when, overdue := range map[string]time.Duration{"evicting": -time.Minute, "deleting": 0} {
			t.Run(name+"/"+when, func(t *testing.T) {
				r := newDrainRig(t, c.objects...)
				r.request.Upgrade.Spec.DrainOptions, r.request.Overdue = c.options, overdue
				r.request.Upgrade.Spec.DrainOptions.OnTimeout = inplacev1.DrainTimeoutDelete
				r.round()
				r.Expect(r.round()).To(Equal(DrainProgress{Left: c.says}))
				r.Expect(r.podsLeft()).To(Equal(c.left))
			})
		}
	}
}

func TestDrainKeepsClusterAPIsOrderAndAwaitsCompletion(t *testing.T) {
	job := replica("job", pinned, labelled(clusterv1.PodDrainLabel, "wait-completed"))
	r := newDrainRig(t, replica("web"), job, replica("storage"),
		ruleFor("storage", clusterv1.MachineDrainRuleDrainConfig{Behavior: clusterv1.MachineDrainRuleDrainBehaviorDrain, Order: new(int32(10))}))
	r.round()
	r.Expect(r.round().Awaited).To(Equal("Pod apps/job: awaited until complete, by a drain label or MachineDrainRule. Pod apps/storage: later in the drain's order."))
	r.Expect(r.podsLeft()).To(Equal("job storage"))

	job.Status.Phase = corev1.PodSucceeded
	r.Expect(r.client.Status().Update(r.ctx, job)).To(Succeed())
	r.Expect(r.round().Awaited).To(Equal("Pod apps/storage: still terminating."))
	r.Expect(r.round()).To(BeZero())
}

func TestBlockedDrainNamesPodsAndBudgets(t *testing.T) {
	r := newDrainRig(t, replica("db"), budgetFor("db", "db", 0), replica("web"), budgetFor("web", "web", 1), budgetFor("web-too", "web", 1), replica("odd"))
	r.protected = []string{"db", "web", "odd"}
	for _, r.request.Overdue = range []time.Duration{-time.Minute, 0, time.Hour} {
		r.Expect(r.round()).To(Equal(DrainProgress{Refused: true, Awaited: "Pod apps/db: cannot be evicted, since PodDisruptionBudget apps/db allows no disruption. " +
			"Pod apps/web: cannot be evicted, since the PodDisruptionBudgets apps/web, apps/web-too overlap, and Kubernetes evicts no pod that has more than one. " +
			"Pod apps/odd: cannot be evicted: not now."}))
	}
	r.Expect(r.podsLeft()).To(Equal("db odd web"))
	r.Expect(r.nodeWrites).To(Equal(1))
}

func TestPodsAreDeletedOnlyAfterTheTimeoutAndNotAwaitedForEver(t *testing.T) {
	r := newDrainRig(t, replica("db", slow))
	r.protected, r.request.Upgrade.Spec.DrainOptions.OnTimeout = []string{"db"}, inplacev1.DrainTimeoutDelete
	r.Expect(r.round()).To(Equal(DrainProgress{Refused: true, Awaited: "Pod apps/db: cannot be evicted: not now."}))

	const terminating = "Pod apps/db: still terminating."
	r.request.Overdue = 0
	r.Expect(r.round()).To(Equal(DrainProgress{Awaited: terminating, Deleting: true, Deleted: "Pod apps/db"}))
	r.request.Overdue = 89 * time.Second
	r.Expect(r.round()).To(Equal(DrainProgress{Awaited: terminating, Deleting: true}))
	r.request.Overdue = 90 * time.Second
	r.Expect(r.round()).To(Equal(DrainProgress{Awaited: terminating}))
}

func TestBlockDisturbsNoPodEvenAtTheTimeout(t *testing.T) {
	r := newDrainRig(t, replica("cache", scratch, bare), replica("web"))
	r.request.Upgrade.Spec.DrainOptions = inplacev1.DrainOptions{EmptyDirPods: inplacev1.PodBlock, UnmanagedPods: inplacev1.PodKeep, OnTimeout: inplacev1.DrainTimeoutDelete}
	for _, r.request.Overdue = range []time.Duration{-time.Minute, 0} {
		r.Expect(r.round()).To(Equal(DrainProgress{Awaited: "Pod apps/cache: emptyDir data, and drain.emptyDirPods is Block.", Blocked: true}))
	}
	r.Expect(r.podsLeft()).To(Equal("cache web"))
}

func TestNodesInFlightAreNoPlaceToGo(t *testing.T) {
	for name, arrange := range map[string]func(*drainRig){
		"about to be cordoned":      func(r *drainRig) { r.request.Draining = []string{"w1", "w2"} },
		"cordoned at the same time": func(r *drainRig) { r.afterNodeWrite = func() { r.editNode("w2", cordonNode) } },
	} {
		t.Run(name, func(t *testing.T) {
			r := newDrainRig(t, replica("web"))
			arrange(r)
			r.Expect(r.round()).To(Equal(DrainProgress{Left: "Pod apps/web: no other node is open and suits."}))
		})
	}
}

func TestHavingNowhereToGoGetsNoPodRoundItsBudget(t *testing.T) {
	t.Run("one that allows nothing blocks the drain", func(t *testing.T) {
		r := newDrainRig(t, replica("db", pinned), budgetFor("db", "db", 0))
		r.protected = []string{"db"}
		r.Expect(r.round()).To(Equal(DrainProgress{Refused: true, Awaited: "Pod apps/db: cannot be evicted, since PodDisruptionBudget apps/db allows no disruption."}))
	})
	t.Run("one that allows it lets the pod stay", func(t *testing.T) {
		r := newDrainRig(t, replica("db", pinned), budgetFor("db", "db", 1))
		r.Expect(r.round()).To(Equal(DrainProgress{Left: "Pod apps/db: no other node is open and suits."}))
	})
	t.Run("unless its other nodes are in flight too", func(t *testing.T) {
		r := newDrainRig(t, replica("web"), budgetFor("web", "web", 1))
		r.request.Draining = []string{"w1", "w2"}
		r.round()
		r.Expect(r.podsLeft()).To(BeEmpty())
	})
}

func TestAnEvictedPodIsAwaitedAfterItsLastPlaceHasGone(t *testing.T) {
	r := newDrainRig(t, replica("web", slow))
	r.round()
	r.editNode("w2", cordonNode)
	r.Expect(r.round().Awaited).To(Equal("Pod apps/web: still terminating."))
}

func TestANodeJustUncordonedIsAPlaceToGo(t *testing.T) {
	r := newDrainRig(t, replica("web"))
	r.editNode("w2", func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	})
	r.round()
	r.Expect(r.podsLeft()).To(BeEmpty())
}

func TestUndrainedNodesAreOnlyKeptFromTheAutoscaler(t *testing.T) {
	for name, arrange := range map[string]func(*drainRig){
		"the last open node": func(r *drainRig) { r.editNode("w2", cordonNode) },
		"an excluded Machine": func(r *drainRig) {
			r.request.Machine.Annotations = map[string]string{clusterv1.ExcludeNodeDrainingAnnotation: ""}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newDrainRig(t, replica("web"))
			arrange(r)
			r.Expect(r.round().Awaited).To(BeEmpty())
			r.Expect(r.podsLeft()).To(Equal("web"))
			r.Expect(r.readNode("w1")).To(And(HaveField("Spec.Unschedulable", false), HaveField("Annotations", HaveKeyWithValue(scaleDownDisabled, "true"))))
		})
	}
}

func TestOnlyOurMarksAreRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		cordoned    bool
		annotations map[string]string
		writes      int
	}{
		"none by others":     {writes: 2},
		"a cordon":           {cordoned: true, writes: 2},
		"scale-down allowed": {annotations: map[string]string{scaleDownDisabled: "false"}, writes: 2},
		"both by others":     {cordoned: true, annotations: map[string]string{scaleDownDisabled: "true"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newDrainRig(t)
			r.editNode("w1", func(node *corev1.Node) { node.Spec.Unschedulable, node.Annotations = c.cordoned, c.annotations })
			r.round()
			r.round()
			r.Expect(r.readNode("w1")).To(And(HaveField("Spec.Unschedulable", true), HaveField("Annotations", HaveKeyWithValue(scaleDownDisabled, "true"))))
			for range 2 {
				r.Expect(r.Uncordon(r.ctx, "w1")).To(Succeed())
			}
			r.Expect(r.readNode("w1")).To(And(HaveField("Spec.Unschedulable", c.cordoned), HaveField("Annotations", Equal(c.annotations))))
			r.Expect(r.nodeWrites).To(Equal(c.writes))
		})
	}
}

func TestAnOvertakenManagerNeitherMarksNorEvicts(t *testing.T) {
	r := newDrainRig(t, replica("web"))
	r.Expect(r.client.Update(r.ctx, r.request.Upgrade.DeepCopy())).To(Succeed())
	_, err := r.Drain(r.ctx, r.request)
	r.Expect(err).To(Satisfy(apierrors.IsConflict))
	r.Expect(r.nodeWrites).To(BeZero())
	r.Expect(r.podsLeft()).To(Equal("web"))
}

func TestForecastFindsWhatADrainWouldTouch(t *testing.T) {
	r := newDrainRig(t,
		replica("cache", scratch), replica("debug", bare), replica("db-1"), replica("db-2", onW2), budgetFor("db", "db", 0),
		replica("db-3", unready), replica("web"), budgetFor("web", "web", 1), replica("stays", scratch, pinned),
		replica("proxy", scratch, daemon), &appsv1.DaemonSet{ObjectMeta: inApps("set")},
	)
	forecast := func(options inplacev1.DrainOptions, machines ...*clusterv1.Machine) []PodAtStake {
		r.reads = 0
		atStake, err := r.ForecastDrains(r.ctx, machines, options)
		r.Expect(err).NotTo(HaveOccurred())
		return atStake
	}
	cache, debug := And(HaveField("Pod.Name", "cache"), HaveField("EmptyDir", true)), And(HaveField("Pod.Name", "debug"), HaveField("Unmanaged", true))
	db := func(name string) OmegaMatcher {
		return And(HaveField("Pod.Name", name), HaveField("Budgets", ConsistOf("apps/db")))
	}
	r.Expect(forecast(inplacev1.DrainOptions{}, machineOn("w1"))).To(ConsistOf(cache, debug, db("db-1")))
	readsForOne := r.reads
	r.Expect(forecast(inplacev1.DrainOptions{EmptyDirPods: inplacev1.PodBlock, UnmanagedPods: inplacev1.PodKeep}, machineOn("w1"), machineOn("w2"))).
		To(ConsistOf(cache, db("db-1"), db("db-2")))
	r.Expect(r.reads).To(Equal(readsForOne))
	r.Expect(r.nodeWrites).To(BeZero())
	r.Expect(r.podsLeft()).To(Equal("cache db-1 db-3 debug proxy stays web"))
}

func TestALargeClustersNodesAreAllReadOnlyForAPodThatNeedsIt(t *testing.T) {
	const stays = "Pod apps/web: no other node is open and suits."
	onlyW2 := func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"only": "w2"} }
	for name, test := range map[string]struct {
		pod      *corev1.Pod
		draining []string
		left     string
		readsAll bool
	}{
		"a pod that fits anywhere":               {pod: replica("web")},
		"one that fits only the last node":       {pod: replica("web", onlyW2), readsAll: true},
		"and that node is about to be cordoned":  {pod: replica("web", onlyW2), draining: []string{"w2"}, left: stays, readsAll: true},
		"one that fits only the node that it is": {pod: replica("web", pinned), left: stays, readsAll: true},
	} {
		t.Run(name, func(t *testing.T) {
			objects := []client.Object{test.pod}
			for i := range 2 * somePlaces {
				objects = append(objects, openNode(fmt.Sprint("a", i)))
			}
			r := newDrainRig(t, objects...)
			r.editNode("w2", func(node *corev1.Node) { node.Labels = map[string]string{"only": "w2"} })
			r.request.Draining = test.draining

			r.Expect(r.round().Left).To(Equal(test.left))
			r.Expect(r.nodesListed > 2*somePlaces).To(Equal(test.readsAll))
			r.Expect(r.podsLeft() == "").To(Equal(test.left == ""))
			r.Expect(r.readNode("w1").Spec.Unschedulable).To(BeTrue())
		})
	}
}
