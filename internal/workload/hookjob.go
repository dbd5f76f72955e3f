package workload

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
)

const (
	hookContainer = "hook"

	// deadlineMargin lets the manager's own deadline come first. At the Job's, its pod is deleted, log and all.
	deadlineMargin = 30 * time.Second

	// keptFor removes a Job that no manager has come back to.
	keptFor = 7 * 24 * time.Hour
)

// HookJob is a Job to run for a hook.
type HookJob struct {
	Key     client.ObjectKey
	Spec    inplacev1.HookJob
	Timeout time.Duration

	// Env arrives as it is, whatever it holds.
	Env map[string]string

	// Node is where the pod has to run, if anywhere.
	Node string
}

// HookSubjects are a hook's Job and its pods.
func HookSubjects(key client.ObjectKey) []Subject {
	selector := inplacev1.HookLabel + "=" + key.Name
	return []Subject{
		{resource: batchv1.SchemeGroupVersion.WithResource("jobs"), namespace: key.Namespace, labels: selector},
		{resource: ControlPlanePods.resource, namespace: key.Namespace, labels: selector},
	}
}

// StartHookJob creates the Job.
func (w *Cluster) StartHookJob(ctx context.Context, hook HookJob) error {
	job := hook.object()
	if hook.Node == "" {
		// A hook keeps off cordoned nodes unless there is no other, as in a cluster of one.
		var open corev1.NodeList
		if err := w.client.List(ctx, &open, client.MatchingFields{"spec.unschedulable": "false"}, client.Limit(1)); err != nil {
			return errors.Wrap(err, "listing Nodes")
		}
		if pod := &job.Spec.Template.Spec; len(open.Items) == 0 {
			pod.Tolerations = append(pod.Tolerations, tolerate(corev1.TaintNodeUnschedulable))
		}
	}
	logging.Action(ctx, "Creating", job)
	return w.client.Create(ctx, job)
}

// DeleteHookJob deletes the Job with its pods, if it is a hook's.
func (w *Cluster) DeleteHookJob(ctx context.Context, key client.ObjectKey) error {
	job := &batchv1.Job{}
	err := w.client.Get(ctx, key, job)
	if err == nil && job.Labels[inplacev1.HookLabel] == key.Name {
		logging.Action(ctx, "Deleting", job)
		err = w.client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground), client.Preconditions{UID: &job.UID})
	}
	return errors.Wrapf(client.IgnoreNotFound(err), "deleting Job %s", key)
}

func (h HookJob) object() *batchv1.Job {
	labels := map[string]string{inplacev1.HookLabel: h.Key.Name}
	pod := corev1.PodSpec{
		RestartPolicy:                 corev1.RestartPolicyNever,
		ServiceAccountName:            h.Spec.ServiceAccountName,
		TerminationGracePeriodSeconds: new(int64(5)),
		Tolerations:                   []corev1.Toleration{tolerate("node-role.kubernetes.io/control-plane")},
		Containers:                    []corev1.Container{h.container()},
	}
	if h.Spec.ServiceAccountName == "" {
		pod.AutomountServiceAccountToken = new(false)
	}
	if h.Node != "" {
		pod.NodeName, pod.Tolerations = h.Node, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.Key.Namespace, Name: h.Key.Name, Labels: labels},
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(0)),
			ActiveDeadlineSeconds:   new(int64((h.Timeout + deadlineMargin).Seconds())),
			TTLSecondsAfterFinished: new(int32(keptFor.Seconds())),
			// A pod that is evicted or loses its node has not had its run.
			PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:          batchv1.PodFailurePolicyActionIgnore,
				OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
			}}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		},
	}
}

func (h HookJob) container() corev1.Container {
	container := corev1.Container{Name: hookContainer, Image: h.Spec.Image, Command: h.Spec.Command, Args: h.Spec.Args}
	for _, name := range slices.Sorted(maps.Keys(h.Env)) {
		// The kubelet would replace $(NAME) by another variable, which may be a secret, and $$ by $.
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(h.Env[name], "$", "$$")})
	}
	for _, variable := range h.Spec.Env {
		container.Env = append(container.Env, corev1.EnvVar{Name: variable.Name, Value: variable.Value})
	}
	if name := h.Spec.EnvFromSecret; name != "" {
		container.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
	}
	return container
}

func tolerate(taint string) corev1.Toleration {
	return corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
}
