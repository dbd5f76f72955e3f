package workload

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// restart is a control-plane node 25 seconds after it was sent a job that took 20, and started its containers
// after 10. The kubelet has probed all but the scheduler.
type restart struct {
	upgrade    *inplacev1.MachineUpgrade
	now, began time.Time
	node       *corev1.Node
	pods       map[string]*corev1.Pod
	scheduler  *corev1.ContainerStatus
}

func newRestart(skew time.Duration) *restart {
	sent := time.Unix(1e9, 0)
	r := &restart{upgrade: &inplacev1.MachineUpgrade{}, now: sent.Add(25 * time.Second), began: sent.Add(skew), pods: map[string]*corev1.Pod{}}
	half := &metav1.Duration{Duration: 10 * time.Second}
	r.upgrade.Spec.ControlPlane = true
	r.upgrade.Status = inplacev1.MachineUpgradeStatus{Phase: inplacev1.MachineUpgradeVerifying, Timings: []inplacev1.Timing{
		{Phase: inplacev1.MachineUpgradeStaging, Step: "Download", StartedAt: metav1.NewMicroTime(r.began.Add(-time.Hour)), Duration: half},
		{Phase: inplacev1.MachineUpgradeUpgrading, StartedAt: metav1.NewMicroTime(sent)},
		{Phase: inplacev1.MachineUpgradeUpgrading, Step: "Stop", StartedAt: metav1.NewMicroTime(r.began), Duration: half},
		{Phase: inplacev1.MachineUpgradeUpgrading, Step: "Start", StartedAt: metav1.NewMicroTime(r.began.Add(half.Duration)), Duration: half},
	}}
	r.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cp1"}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"},
	}}
	for _, name := range append([]string{"etcd"}, components...) {
		r.pods[name] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name + "-cp1"}, Status: corev1.PodStatus{
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: name, Started: new(false), State: corev1.ContainerState{
				Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(r.began.Add(half.Duration))},
			}}},
		}}
	}
	r.pods["kube-scheduler"].Status.Conditions = nil
	r.scheduler = &r.pods["kube-scheduler"].Status.ContainerStatuses[0]
	return r
}

func (r *restart) observe(t *testing.T) Node {
	t.Helper()
	objects := fake.NewClientBuilder().WithObjects(r.node)
	for _, pod := range r.pods {
		objects.WithObjects(pod)
	}
	node, err := (&Cluster{client: objects.Build()}).ObserveNode(t.Context(), "cp1", true, VouchedBy(r.upgrade, r.now))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return node
}

var skews = []time.Duration{0, -time.Hour, time.Hour}

func TestAPodThatTheAgentHasJustProbedIsNoProblem(t *testing.T) {
	for _, skew := range skews {
		g, r := NewWithT(t), newRestart(skew)
		r.pods["etcd"].Status.Conditions = nil
		r.now = r.now.Add(24 * time.Second)
		node := r.observe(t)
		g.Expect(node.Problem).To(BeEmpty(), "skew %s", skew)
		g.Expect(node.Starting).To(HaveExactElements("kube-scheduler-cp1", "etcd-cp1"), "skew %s", skew)
	}
}

func TestAnyOtherPodThatIsNotReadyIsAProblem(t *testing.T) {
	startedAfter := func(d time.Duration) func(*restart) {
		return func(r *restart) { r.scheduler.State.Running.StartedAt = metav1.NewTime(r.began.Add(d)) }
	}
	for name, change := range map[string]func(*restart){
		"one that has had its time":         func(r *restart) { r.now = r.now.Add(26 * time.Second) },
		"one that was restarted":            func(r *restart) { r.scheduler.RestartCount = 1 },
		"one that fails its later probes":   func(r *restart) { r.scheduler.Started = new(true) },
		"one that does not say":             func(r *restart) { r.scheduler.Started = nil },
		"one that does not run":             func(r *restart) { r.scheduler.State.Running = nil },
		"one that is older than the job":    startedAfter(-time.Second),
		"one that the agent has never seen": startedAfter(21 * time.Second),
		"one with a sidecar that is not Ready": func(r *restart) {
			status := &r.pods["kube-scheduler"].Status
			status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: "sidecar"})
		},
		"after a job that failed":       func(r *restart) { r.upgrade.Status.Phase = inplacev1.MachineUpgradeFailed },
		"during the job":                func(r *restart) { r.upgrade.Status.Phase = inplacev1.MachineUpgradeUpgrading },
		"without a record of the job":   func(r *restart) { r.upgrade.Status.Timings = nil },
		"without a record of its steps": func(r *restart) { r.upgrade.Status.Timings = r.upgrade.Status.Timings[:2] },
	} {
		t.Run(name, func(t *testing.T) {
			for _, skew := range skews {
				r := newRestart(skew)
				change(r)
				NewWithT(t).Expect(r.observe(t).Problem).To(Equal("Pod kube-system/kube-scheduler-cp1 is not Ready"), "skew %s", skew)
			}
		})
	}
}

func TestTheAgentDoesNotVouchForTheNode(t *testing.T) {
	r := newRestart(0)
	r.node.Status.Conditions[0].Status = corev1.ConditionFalse
	NewWithT(t).Expect(r.observe(t).Problem).To(Equal("Node cp1 is not Ready"))
}

func TestAReadyNodeIsAProblemWhileItIsTaintedAsUnreachable(t *testing.T) {
	g, r := NewWithT(t), newRestart(0)
	r.node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	g.Expect(r.observe(t).Problem).To(BeEmpty())
	r.node.Spec.Taints = append(r.node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute})
	g.Expect(r.observe(t).Problem).To(Equal("Node cp1 is still tainted as unreachable"))
}
