package pod

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

const (
	// evictedReason is the kubelet's for a pod that it ends, or does not admit, because of pressure on the node.
	evictedReason = "Evicted"

	exitKilled     = 128 + 9
	exitTerminated = 128 + 15

	maxMessageBytes = 1024
)

// The kubelet's reasons, which it exports from no module that can be imported.
var (
	imageReasons = []string{
		"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError",
		"RegistryUnavailable", "SignatureValidationFailed",
	}
	// lostReasons are those of a pod or a container that was ended by a reboot, or to make room.
	lostReasons = []string{evictedReason, "Preempting", "NodeShutdown", "Terminated", "Unknown", "ContainerStatusUnknown"}
)

// lostError means that a pod was ended from outside, so that another may well succeed.
type lostError struct {
	error

	evicted bool
}

// phase is how far a pod has come. The constants are in order.
type phase int

const (
	// unseen means that the kubelet has said nothing of the pod.
	unseen phase = iota
	starting
	// stuck means that the kubelet has failed to create the container, and will try again.
	stuck
	running
	// ended means that the container has run and ended.
	ended
	// abandoned means that no container of this pod will report anything.
	abandoned
)

// state is what a pod's status means for its job.
type state struct {
	phase phase
	// err is the outcome if the pod stays like this and no final journal can be had from it.
	err error
	// succeeded means that the agent did what it was asked, and result is then its termination message.
	succeeded bool
	result    string
}

// stateOf takes nil for a pod that is gone.
func stateOf(pod *corev1.Pod) state {
	if pod == nil || pod.DeletionTimestamp != nil {
		return state{phase: abandoned, err: lostError{error: errors.New("it was deleted")}}
	}
	if status := pod.Status; status.Phase == corev1.PodFailed && status.Reason != "" {
		err := errors.Errorf("the kubelet rejected it: %s: %s", status.Reason, oneLine(status.Message))
		if slices.Contains(lostReasons, status.Reason) {
			return state{phase: abandoned, err: lostError{error: err, evicted: status.Reason == evictedReason}}
		}
		return state{phase: abandoned, err: failed(transport.PodRefused, err)}
	}

	var container corev1.ContainerState
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			container = status.State
		}
	}
	switch {
	case container.Terminated != nil:
		return terminatedState(container.Terminated)
	case pod.Status.Phase == corev1.PodFailed:
		return state{phase: abandoned, err: lostError{error: errors.New("it failed without a reason")}}
	case container.Running != nil:
		return state{phase: running, err: failed(transport.Unreachable, errors.New("it has stopped reporting"))}
	case container.Waiting != nil:
		return waitingState(container.Waiting, pod.Spec.Containers[0].Image)
	default:
		return state{phase: unseen, err: failed(transport.Unreachable, errors.New("the kubelet has not taken it up"))}
	}
}

func waitingState(container *corev1.ContainerStateWaiting, image string) state {
	message := oneLine(cmp.Or(container.Message, container.Reason))
	if slices.Contains(imageReasons, container.Reason) {
		return state{phase: abandoned, err: failed(transport.ImageUnavailable, errors.Errorf("the image %s cannot be pulled: %s", image, message))}
	}
	err := failed(transport.PodRefused, errors.Errorf("it does not start: %s", message))
	if strings.HasSuffix(container.Reason, "Error") {
		return state{phase: stuck, err: err}
	}
	return state{phase: starting, err: err}
}

func terminatedState(container *corev1.ContainerStateTerminated) state {
	switch code := container.ExitCode; {
	case code == 0:
		return state{phase: ended, succeeded: true, result: container.Message, err: errors.New("the agent ended without a result that can be read")}
	case code == exitKilled || code == exitTerminated || slices.Contains(lostReasons, container.Reason):
		return state{phase: ended, err: lostError{error: errors.Errorf("it was killed (%s, exit code %d)", container.Reason, code)}}
	default:
		return state{phase: ended, err: errors.Errorf("the agent failed with exit code %d: %s", code, complaint(container))}
	}
}

// complaint picks the cause out of a termination message, which may be the end of the log.
func complaint(container *corev1.ContainerStateTerminated) string {
	for _, line := range slices.Backward(strings.Split(container.Message, "\n")) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, wire.Marker) {
			return oneLine(line)
		}
	}
	return container.Reason
}

// oneLine makes text from a node fit for a condition's message.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), maxMessageBytes)], "")), " ")
}
