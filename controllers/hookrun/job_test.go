package hookrun

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

var jobHook = inplacev1.Hook{Job: &inplacev1.HookJob{Image: "check:1"}}

func (r *rig) jobs() []batchv1.Job {
	var jobs batchv1.JobList
	r.must(r.workload.List(r.ctx, &jobs))
	return jobs.Items
}

// startWithPod has the Job created, and gives it a pod as its controller and a kubelet would.
func (r *rig) startWithPod(status corev1.PodStatus) {
	r.expect(0, running, "HookRunning", "as Job kube-system/hook-quiesce-")
	job := r.jobs()[0]
	job.Spec.Template.Labels[batchv1.ControllerUidLabel] = string(job.UID)
	r.must(r.workload.Create(r.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: "pod", Labels: job.Spec.Template.Labels}, Status: status}))
}

func container(phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
	return corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "hook", State: state}}}
}

func TestAJobIsDeletedOnlyOnceItsResultIsRecorded(t *testing.T) {
	withRig(t, jobHook, func(r *rig) {
		r.startWithPod(container(corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}))
		r.statusErr = errors.New("away")
		r.Expect(r.work(0)).To(HaveOccurred())
		r.Expect(r.jobs()).To(HaveLen(1))
		r.Expect(capi.BlocksMove(r.run())).To(BeTrue())

		r.statusErr = nil
		r.restartManager()
		r.expect(time.Hour, succeeded, "HookSucceeded")
		r.Expect(r.run().Status.Output).To(HaveExactElements("first", "last"))
		r.Expect(r.jobs()).To(BeEmpty())
		r.Expect(r.run().Finalizers).To(BeEmpty())
		r.Expect(capi.BlocksMove(r.run())).To(BeFalse())
	})
}

func TestAJobGetsItsDataAsTextAndNoTokenUnasked(t *testing.T) {
	withRig(t, jobHook, func(r *rig) {
		edit(r, &clusterv1.Cluster{ObjectMeta: named("prod")}, func(c *clusterv1.Cluster) { c.Annotations = map[string]string{"a": "$(TOKEN)"} })
		r.must(r.workload.Create(r.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}}))
		r.expect(0, running, "HookRunning")
		pod := r.jobs()[0].Spec.Template.Spec
		r.Expect(pod.Containers[0].Env).To(ContainElement(corev1.EnvVar{Name: dataVariable, Value: `{"labels":{},"annotations":{"a":"$$(TOKEN)"}}`}))
		r.Expect(pod.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
		r.Expect(pod.Tolerations).To(HaveExactElements(HaveField("Key", "node-role.kubernetes.io/control-plane")))
	})
}

func TestAFailedJobGivesItsExitStatus(t *testing.T) {
	withRig(t, jobHook, func(r *rig) {
		r.startWithPod(container(corev1.PodFailed, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}))
		r.expect(0, running, "HookRunning") // It is for the Job's controller to say whether the pod is replaced.
		job := &r.jobs()[0]
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
		r.must(r.workload.Status().Update(r.ctx, job))
		r.expect(0, failed, "HookFailed", "exit status 137 (OOMKilled)", `"last"`)
	})
}

func TestTheManagerKeepsAJobsDeadlineItselfAcrossARestart(t *testing.T) {
	withRig(t, jobHook, func(r *rig) {
		r.startWithPod(container(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}))
		r.expect(defaultTimeout-time.Second, running, "HookRunning")
		r.restartManager()
		r.expect(2*time.Second, failed, "HookTimedOut", "timeout of 5m0s", `"last"`)
		r.Expect(r.jobs()).To(BeEmpty())
	})
}

func TestAPodThatDoesNotStartIsExplained(t *testing.T) {
	for why, status := range map[string]corev1.PodStatus{
		"does not start: ErrImagePull: not found": container(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}),
		"cannot be scheduled: 0/1 nodes":          {Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/1 nodes"}}},
	} {
		withRig(t, jobHook, func(r *rig) {
			r.startWithPod(status)
			r.Expect(r.expect(0, running, "HookNotStarted", why).Stalled).To(BeTrue())
			r.expect(time.Hour, failed, "HookNotStarted", why)
		})
	}
}

func TestAJobThatSomeoneDeletesIsMadeAgain(t *testing.T) {
	withRig(t, jobHook, func(r *rig) {
		r.expect(0, running, "HookRunning")
		r.must(r.workload.Delete(r.ctx, &r.jobs()[0]))
		r.expect(time.Hour, running, "HookRunning")
		r.Expect(r.jobs()).To(HaveLen(1))
	})
}

func TestAJobGoesWithItsHookRun(t *testing.T) {
	withRig(t, jobHook, func(r *rig) {
		r.expect(0, running, "HookRunning")
		r.must(r.management.Delete(r.ctx, &inplacev1.PinnedPolicy{ObjectMeta: named("up")}))
		r.must(r.management.Delete(r.ctx, r.run()))
		r.must(r.work(0))
		r.Expect(r.jobs()).To(BeEmpty())
		r.Expect(r.run()).To(BeNil())
	})
}

func TestAClusterThatIsAwayHoldsUpADeletionOnlyBriefly(t *testing.T) {
	withRig(t, jobHook, func(r *rig) {
		r.expect(0, running, "HookRunning")
		r.workloadErr = errors.New("away")
		r.must(r.management.Delete(r.ctx, r.run()))
		r.Expect(r.work(0)).To(HaveOccurred())
		r.must(r.work(time.Minute))
		r.Expect(r.run()).To(BeNil())
	})
}
