//go:build e2e && e2efull

package faults

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// workerKubeletTimeout lets kubeadm finish, and ends the attempt before the agent would give the kubelet up.
const workerKubeletTimeout = time.Minute

// The transport is the pod, which needs the very kubelet that does not start.
func TestKubeletThatDoesNotStart(t *testing.T) {
	c := newChain(t, lab.ClusterSpec{Name: "kubelet", ControlPlanes: 1, Workers: 1, Transport: lab.Pod})
	const complaint = "unknown flag: " + lab.RemovedKubeletFlag

	c.then("on a control-plane node it is rolled back with all that kubeadm did", func(l *link) {
		repair := l.inflicted(l.BreakKubelet(l.ctx, "cp1"))
		l.setMachineTimeout(failingTimeout)
		l.request()
		l.ignore(inplacev1.KubeletSettingsCheck)
		status := l.expectRolledBack("cp1", "kubelet", complaint)
		l.Expect(l.journal("cp1").Steps).To(ContainElement(HaveField("Name", "InstallKubelet")), "the timeout came before the fault")
		l.also(status.Warnings).NotTo(haveWarning(job.ClusterNotRestored))
		// With OneRestart it is the new kubelet that would have started the new etcd.
		etcdOf := map[inplacev1.Method]string{inplacev1.MethodOneRestart: lab.OldVersion, inplacev1.MethodStock: lab.NewVersion}
		l.also(l.CheckRunningWithEtcdOf(l.ctx, "cp1", lab.OldVersion, etcdOf[status.Method])).To(Succeed())
		l.also(l.checkClusterWide(l.ctx, lab.OldVersion)).To(Succeed())
		l.expectReleased()
		for _, node := range []string{"cp1", "w1"} {
			l.eventually(func(ctx context.Context) error { return l.CheckProcess(ctx, node, "kube-proxy", lab.OldVersion) })
		}
		l.expectUntouched("w1")
		repair()
	})

	// The worker's turn comes by itself, so its fault has to be there beforehand.
	repairWorker, err := c.BreakKubelet(t.Context(), "w1")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	c.then("after the fix a retry succeeds, though its pod is lost for two minutes", func(l *link) {
		l.setMachineTimeout(ampleTimeout)
		l.retry("cp1")
		_, thaw := l.catchMidway("cp1")
		admit := l.barAgentPods()
		thaw()
		l.expectGoesOnUnseen("cp1", l.checkNoAgentPod)
		l.setMachineTimeout(workerKubeletTimeout) // The job on cp1 keeps the one that it was started with.
		admit()
		l.expectMachineUpgraded("cp1")
	})

	c.then("on a worker it is rolled back", func(l *link) {
		l.expectRolledBack("w1", "kubelet", complaint)
		l.expectAt("w1", lab.OldVersion)
		l.also(l.held()).To(BeFalse(), "the Cluster is held")
	})

	c.then("after that fix the upgrade succeeds", func(l *link) {
		l.must(repairWorker(l.ctx))
		l.setMachineTimeout(ampleTimeout)
		l.retry("w1")
		l.expectUpgraded()
	})

	c.then("the console rolls back a worker that reaches no API server", func(l *link) {
		l.rollBackAtTheConsole("w1")
		l.expectAt("w1", lab.OldVersion)
		l.requestAgain()
		l.expectUpgraded()
	})
}

// barAgentPods deletes the agent's pod, and lets the manager create no other.
func (l *link) barAgentPods() (admit func()) {
	l.t.Helper()
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "no-pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
	}
	l.eventually(func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(l.Workload.Create(ctx, quota.DeepCopy()))
	})
	// A quota counts once it has a status, and the controller that would write it is being upgraded.
	l.eventually(func(ctx context.Context) error {
		counted := quota.DeepCopy()
		counted.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard}
		return l.Workload.Status().Patch(ctx, counted, client.MergeFrom(quota))
	})
	l.must(l.Script(l.ctx, "cp1", findAgentPod))
	l.eventually(func(ctx context.Context) error {
		if err := l.Workload.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(pod.Namespace)); err != nil {
			return err
		}
		return l.checkNoAgentPod(ctx)
	})
	return func() {
		l.eventually(func(ctx context.Context) error { return client.IgnoreNotFound(l.Workload.Delete(ctx, quota)) })
	}
}

// findAgentPod asks the node, since the API server comes and goes.
const findAgentPod = `ctr --namespace k8s.io containers list --quiet 'labels."io.kubernetes.pod.namespace"==` + pod.Namespace + `' |
	grep --fixed-strings "$(ctr --namespace k8s.io tasks list --quiet)"`

func (l *link) checkNoAgentPod(ctx context.Context) error {
	if l.Script(ctx, "cp1", findAgentPod) == nil {
		return errors.New("a pod of the agent runs on cp1")
	}
	return nil
}
