package workload

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// firstProbes is how long the kubelet may take to find out that a new container is healthy. kubeadm's startup
// probes wait 10 seconds and then run every 10, and the mirror pod's status may be another 10 behind.
const firstProbes = 40 * time.Second

// Vouched is the span of a node's clock in which a container must have started for the agent's word to stand in
// for the kubelet's first probe. The zero value vouches for none.
type Vouched struct{ from, to time.Time }

// VouchedBy returns the span for the containers that were started by the MachineUpgrade's job, if that has
// succeeded, and that are still too young to have been probed. The agent has run their probes itself.
func VouchedBy(upgrade *inplacev1.MachineUpgrade, now time.Time) Vouched {
	if !upgrade.Spec.ControlPlane || !slices.Contains([]inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeVerifying, inplacev1.MachineUpgradeCleaningUp, inplacev1.MachineUpgradeSucceeded,
	}, upgrade.Status.Phase) {
		return Vouched{}
	}
	var (
		sent time.Time
		job  Vouched
	)
	for _, timing := range upgrade.Status.Timings {
		switch {
		case timing.Phase != inplacev1.MachineUpgradeUpgrading:
		case timing.Step == "":
			sent = timing.StartedAt.Time
		case timing.Duration != nil:
			if job.from.IsZero() {
				job.from = timing.StartedAt.Time
			}
			job.to = timing.StartedAt.Add(timing.Duration.Duration)
		}
	}
	if sent.IsZero() {
		return Vouched{}
	}
	// The two clocks are never compared. The job began after it was sent, so this errs towards too old.
	job.from = job.from.Add(max(now.Sub(sent)-firstProbes, 0))
	if !job.from.Before(job.to) {
		return Vouched{}
	}
	return job
}

// young returns the status of the pod's container of that name, if it is vouched for and in its first run.
func (v Vouched) young(pod *corev1.Pod, container string) *corev1.ContainerStatus {
	for i, status := range pod.Status.ContainerStatuses {
		running := status.State.Running
		if status.Name == container && status.RestartCount == 0 && running != nil && running.StartedAt.After(v.from) && !running.StartedAt.After(v.to) {
			return &pod.Status.ContainerStatuses[i]
		}
	}
	return nil
}

// awaitsFirstProbe reports whether that is the only reason why the pod is not Ready.
func (v Vouched) awaitsFirstProbe(pod *corev1.Pod, container string) bool {
	status := v.young(pod, container)
	return status != nil && !ptr.Deref(status.Started, true) && pod.DeletionTimestamp.IsZero() &&
		!slices.ContainsFunc(pod.Status.ContainerStatuses, func(other corev1.ContainerStatus) bool { return other.Name != container && !other.Ready })
}
