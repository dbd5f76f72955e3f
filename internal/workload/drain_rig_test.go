package workload

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// drainRig drains w1, of the nodes w1 and w2. One fake stands for both clusters, and serves lists in pages of two.
type drainRig struct {
	*WithT
	*Cluster
	ctx     context.Context
	request DrainRequest

	// protected are the pods whose eviction is refused.
	protected []string

	reads, nodesListed, nodeWrites int
	afterNodeWrite                 func()
}

func newDrainRig(t *testing.T, objects ...client.Object) *drainRig {
	r := &drainRig{WithT: NewWithT(t), ctx: t.Context(), afterNodeWrite: func() {}, request: DrainRequest{
		Upgrade: &inplacev1.MachineUpgrade{ObjectMeta: inApps("w1"), Spec: inplacev1.MachineUpgradeSpec{NodeName: "w1"}},
		Machine: machineOn("w1"), Overdue: -time.Minute,
	}}
	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(clientscheme.AddToScheme, clusterv1.AddToScheme, inplacev1.AddToScheme)
	r.Expect(kinds.AddToScheme(scheme)).To(Succeed())
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).
		WithObjects(r.request.Upgrade, openNode("w1"), openNode("w2"), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "apps"}}).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }).
		WithInterceptorFuncs(interceptor.Funcs{List: r.listPage, Patch: r.patch, SubResourceCreate: r.evictUnlessProtected}).Build()
	r.Cluster = &Cluster{cluster: &clusterv1.Cluster{ObjectMeta: inApps("demo")}, client: c, management: c}
	return r
}

func (r *drainRig) listPage(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	if asked.Continue == "" {
		r.reads++
	}
	if err := c.List(ctx, list, options...); err != nil || asked.Limit == 0 {
		return err
	}
	items, _ := meta.ExtractList(list)
	from, _ := strconv.Atoi(asked.Continue)
	if from+2 < len(items) {
		list.SetContinue(strconv.Itoa(from + 2))
	}
	items = items[from:min(from+2, len(items))]
	if _, areNodes := list.(*corev1.NodeList); areNodes {
		r.nodesListed += len(items)
	}
	return meta.SetList(list, items)
}

func (r *drainRig) patch(ctx context.Context, c client.WithWatch, node client.Object, patch client.Patch, _ ...client.PatchOption) error {
	r.nodeWrites++
	defer r.afterNodeWrite()
	return c.Patch(ctx, node, patch)
}

func (r *drainRig) evictUnlessProtected(ctx context.Context, c client.Client, _ string, pod, _ client.Object, _ ...client.SubResourceCreateOption) error {
	if slices.Contains(r.protected, pod.GetName()) {
		return apierrors.NewTooManyRequests("not now", 0)
	}
	return c.Delete(ctx, pod)
}

func (r *drainRig) round() DrainProgress {
	progress, err := r.Drain(r.ctx, r.request)
	r.Expect(err).NotTo(HaveOccurred())
	return progress
}

// podsLeft returns the names of those on w1.
func (r *drainRig) podsLeft() string {
	var pods corev1.PodList
	r.Expect(r.client.List(r.ctx, &pods, client.MatchingFields{"spec.nodeName": "w1"})).To(Succeed())
	var names []string
	for _, pod := range pods.Items {
		names = append(names, pod.Name)
	}
	return strings.Join(names, " ")
}

func (r *drainRig) readNode(name string) *corev1.Node {
	node, err := r.node(r.ctx, name)
	r.Expect(err).NotTo(HaveOccurred())
	return node
}

func (r *drainRig) editNode(name string, edit func(*corev1.Node)) {
	node := r.readNode(name)
	edit(node)
	r.Expect(r.client.Update(r.ctx, node)).To(Succeed())
}

func cordonNode(node *corev1.Node) { node.Spec.Unschedulable = true }

func inApps(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "apps", Name: name} }

func machineOn(node string) *clusterv1.Machine {
	return &clusterv1.Machine{ObjectMeta: inApps(node), Status: clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: node}}}
}

func openNode(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

// replica is a Ready pod of a ReplicaSet on w1, whose label "app" is its name up to a hyphen.
func replica(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: inApps(name), Spec: corev1.PodSpec{NodeName: "w1"}, Status: corev1.PodStatus{
		Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}}
	pod.Labels = map[string]string{"app": strings.Split(name, "-")[0]}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "set", Controller: new(true)}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func onW2(pod *corev1.Pod)    { pod.Spec.NodeName = "w2" }
func bare(pod *corev1.Pod)    { pod.OwnerReferences = nil }
func unready(pod *corev1.Pod) { pod.Status.Conditions = nil }
func pinned(pod *corev1.Pod)  { pod.Spec.NodeSelector = map[string]string{"only": "w1"} }
func daemon(pod *corev1.Pod)  { pod.OwnerReferences[0].Kind = "DaemonSet" }
func slow(pod *corev1.Pod)    { pod.Finalizers = []string{"example.com/slow"} }

func scratch(pod *corev1.Pod) {
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func labelled(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Labels[key] = value }
}

func ofApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func budgetFor(name, app string, allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: inApps(name), Spec: policyv1.PodDisruptionBudgetSpec{Selector: ofApp(app)},
		Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, DesiredHealthy: 1, CurrentHealthy: 1 + allowed},
	}
}

func ruleFor(app string, drain clusterv1.MachineDrainRuleDrainConfig) *clusterv1.MachineDrainRule {
	return &clusterv1.MachineDrainRule{ObjectMeta: inApps(app), Spec: clusterv1.MachineDrainRuleSpec{
		Drain: drain, Pods: []clusterv1.MachineDrainRulePodSelector{{Selector: ofApp(app)}},
	}}
}
