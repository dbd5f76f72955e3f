//go:build e2e && e2efull

// Package rollout steers one upgrade of real nodes as an operator would, under a workload that must not notice.
// It needs root on Linux.
package rollout

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

// quiet is how long a rollout that must stand still is watched. The manager starts a machine in under a second.
const quiet = 5 * time.Second

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Plugin: true}, func(l *lab.Lab) { theLab = l })
}

// site is the cluster within one step of the test.
type site struct {
	*WithT
	*lab.Cluster
	t   *testing.T
	ctx context.Context
}

// step ends the test if it fails, since each goes on from the one before.
func step(t *testing.T, cluster *lab.Cluster, name string, body func(site)) {
	t.Helper()
	if !t.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute)
		defer cancel()
		body(site{NewWithT(t), cluster, t, ctx})
	}) {
		t.FailNow()
	}
}

// workers returns their Machines in the order in which the manager takes them.
func (s site) workers() (workers []*clusterv1.Machine) {
	s.t.Helper()
	var list clusterv1.MachineList
	s.Expect(s.List(s.ctx, &list)).To(Succeed())
	for i := range list.Items {
		if !util.IsControlPlaneMachine(&list.Items[i]) {
			workers = append(workers, &list.Items[i])
		}
	}
	return workers
}

func (s site) plugin(command string, args ...string) {
	s.t.Helper()
	out, err := theLab.Dir.Plugin(s.ctx, append([]string{command, "-n", s.Namespace, s.Name}, args...)...).CombinedOutput()
	s.t.Logf("$ %s %v\n%s", command, args, out)
	s.Expect(err).NotTo(HaveOccurred())
}

func (s site) await(phase inplacev1.ClusterUpgradePhase, reason string, texts ...string) *inplacev1.ClusterUpgrade {
	s.t.Helper()
	upgrade, err := s.WaitUntilShown(s.ctx, lab.NewVersion, phase, reason, texts...)
	s.Expect(err).NotTo(HaveOccurred())
	s.t.Logf("%s, %s: %s", phase, reason, upgrade.Status.Message)
	return upgrade
}

func (s site) node(machine *clusterv1.Machine) *corev1.Node {
	s.t.Helper()
	node := &corev1.Node{}
	s.Expect(s.Workload.Get(s.ctx, client.ObjectKey{Name: machine.Status.NodeRef.Name}, node)).To(Succeed())
	return node
}

// expectAtRest checks for a while that the Cluster is not held, and that the workers are in service at these versions.
func (s site) expectAtRest(versions ...string) {
	s.t.Helper()
	s.Expect(theLab.Consistently(s.ctx, quiet, func(ctx context.Context) error {
		for i, worker := range s.workers() {
			if node := s.node(worker); node.Spec.Unschedulable || node.Status.NodeInfo.KubeletVersion != versions[i] {
				return errors.Errorf("Node %s is at %s, want %s; cordoned: %t", node.Name, node.Status.NodeInfo.KubeletVersion, versions[i], node.Spec.Unschedulable)
			}
		}
		return s.CheckUnheld(ctx)
	})).To(Succeed())
}

// protected is a pod under a budget that allows nothing.
type protected struct {
	pod    *corev1.Pod
	budget *policyv1.PodDisruptionBudget
}

func (s site) protect(name string, on *clusterv1.Machine) protected {
	s.t.Helper()
	labels := map[string]string{"app": name}
	p := protected{
		pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: labels},
			Spec: corev1.PodSpec{
				NodeName: on.Status.NodeRef.Name, TerminationGracePeriodSeconds: new(int64(1)),
				Containers: []corev1.Container{{Name: name, Image: artifacts.WebImage}},
			},
		},
		budget: &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name + "-budget"},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: labels}},
		},
	}
	s.Expect(s.Workload.Create(s.ctx, p.pod)).To(Succeed())
	s.Expect(s.Workload.Create(s.ctx, p.budget)).To(Succeed())
	s.Eventually(s.ctx, func() (int32, error) {
		err := s.Workload.Get(s.ctx, client.ObjectKeyFromObject(p.budget), p.budget)
		return p.budget.Status.CurrentHealthy, err
	}).WithPolling(time.Second).Should(BeEquivalentTo(1))
	return p
}

// names are what a message about the blocked drain has to contain.
func (p protected) names() []string {
	return []string{client.ObjectKeyFromObject(p.pod).String(), "PodDisruptionBudget " + client.ObjectKeyFromObject(p.budget).String()}
}

func (s site) expectSpared(p protected) {
	s.t.Helper()
	now := &corev1.Pod{}
	s.Expect(s.Workload.Get(s.ctx, client.ObjectKeyFromObject(p.pod), now)).To(Succeed())
	s.Expect(now.UID).To(Equal(p.pod.UID))
	s.Expect(now.DeletionTimestamp).To(BeNil())
	s.Expect(now.Status.ContainerStatuses).To(ConsistOf(And(HaveField("Ready", true), HaveField("RestartCount", BeZero()))))
}
