package workload

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/pkg/errors"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/tail"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maxLogBytes bounds what is read of a log's last lines, which may be of any length.
const maxLogBytes = 8 << 20

// HookState is how a hook's Job stands.
type HookState struct {
	Succeeded bool

	// Failure is set if the Job has failed by itself, and TimedOut if it has run into its own deadline.
	Failure  string
	TimedOut bool

	// Obstacle says why its pod does not start.
	Obstacle string

	// Timeout is the one that it was started with.
	Timeout time.Duration

	pod *corev1.Pod
}

// ObserveHookJob returns nil if there is no such Job.
func (w *Cluster) ObserveHookJob(ctx context.Context, key client.ObjectKey) (*HookState, error) {
	object := &batchv1.Job{}
	if err := w.client.Get(ctx, key, object); err != nil {
		return nil, errors.Wrapf(client.IgnoreNotFound(err), "reading Job %s", key)
	}
	var pods corev1.PodList
	if err := w.client.List(ctx, &pods, client.InNamespace(key.Namespace),
		client.MatchingLabels{inplacev1.HookLabel: key.Name, batchv1.ControllerUidLabel: string(object.UID)}); err != nil {
		return nil, errors.Wrapf(err, "listing the pods of Job %s", key)
	}
	state := hookState(object, pods.Items)
	if state.pod != nil {
		return state, nil
	}

	// Only an event tells why the Job's controller could not create a pod.
	var events corev1.EventList
	if err := w.client.List(ctx, &events, client.InNamespace(key.Namespace), client.MatchingFields{"involvedObject.uid": string(object.UID)}); err != nil {
		return nil, errors.Wrapf(err, "listing the events of Job %s", key)
	}
	for _, event := range events.Items {
		if event.Reason == "FailedCreate" {
			state.Obstacle = "its pod is not admitted: " + event.Message
		}
	}
	return state, nil
}

func hookState(object *batchv1.Job, pods []corev1.Pod) *HookState {
	state := &HookState{Timeout: time.Duration(ptr.Deref(object.Spec.ActiveDeadlineSeconds, 0))*time.Second - deadlineMargin}
	var cause string
	if len(pods) > 0 {
		state.pod = new(slices.MaxFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
		state.Obstacle, cause = obstacleOf(state.pod), causeOf(state.pod)
		// The Job follows its pod a moment later, or not at all while its controller is away.
		state.Succeeded = state.pod.Status.Phase == corev1.PodSucceeded && state.pod.DeletionTimestamp == nil
	}
	for _, condition := range object.Status.Conditions {
		switch failed := condition.Type == batchv1.JobFailed || condition.Type == batchv1.JobFailureTarget; {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			state.Succeeded = true
		case failed && condition.Reason == batchv1.JobReasonDeadlineExceeded:
			state.Succeeded, state.TimedOut = false, true
		case failed:
			state.Succeeded, state.Failure = false, cmp.Or(cause, condition.Message, "its Job has failed")
		}
	}
	return state
}

func obstacleOf(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "its pod cannot be scheduled: " + cmp.Or(condition.Message, condition.Reason)
		}
	}
	// A container that is only being created has no message.
	if waiting := hookContainerOf(pod).Waiting; waiting != nil && waiting.Message != "" {
		return fmt.Sprintf("its container does not start: %s: %s", waiting.Reason, waiting.Message)
	}
	return ""
}

func causeOf(pod *corev1.Pod) string {
	switch ended := hookContainerOf(pod).Terminated; {
	case pod.Status.Reason != "":
		return fmt.Sprintf("%s: %s", pod.Status.Reason, pod.Status.Message)
	case ended == nil:
		return ""
	case ended.Reason == "Error" || ended.Reason == "":
		return fmt.Sprintf("exit status %d", ended.ExitCode)
	case ended.Message == "":
		return fmt.Sprintf("exit status %d (%s)", ended.ExitCode, ended.Reason)
	default:
		return fmt.Sprintf("exit status %d (%s: %s)", ended.ExitCode, ended.Reason, ended.Message)
	}
}

func hookContainerOf(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == hookContainer {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

// HookOutput returns the end of the log of the Job's latest pod, and nothing if its container never ran.
func (w *Cluster) HookOutput(ctx context.Context, state *HookState) ([]string, error) {
	if state.pod == nil {
		return nil, nil
	}
	if container := hookContainerOf(state.pod); container.Running == nil && container.Terminated == nil {
		return nil, nil
	}
	api, err := corev1client.NewForConfig(w.Config())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	log, err := api.Pods(state.pod.Namespace).GetLogs(state.pod.Name, &corev1.PodLogOptions{Container: hookContainer, TailLines: new(int64(job.MaxLogLines))}).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	var end tail.Writer
	_, err = io.Copy(&end, io.LimitReader(log, maxLogBytes))
	return end.Lines(), err
}
