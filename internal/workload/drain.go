package workload

import (
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
)

// deletionPatience is how long a deleted pod may outlast its grace period. None is ever removed by force, since
// its containers may still run.
const deletionPatience = time.Minute

// DrainRequest is one round of a drain.
type DrainRequest struct {
	// Upgrade names the node and has the options.
	Upgrade *inplacev1.MachineUpgrade
	Machine *clusterv1.Machine

	// Draining are the nodes that are about to be cordoned too, and so are no place for a pod to go.
	Draining []string

	// Overdue is the time since the timeout, and negative before it.
	Overdue time.Duration
}

// DrainProgress is where a drain stands. Its texts stay the same for as long as the pods do.
type DrainProgress struct {
	// Awaited says, in sentences, what the drain waits for. It is empty once the node is drained.
	Awaited string

	// Left says, in sentences, which pods stay on the node although Cluster API would evict them.
	Left string

	// Blocked is true while a pod is there for which the choice is Block, and Refused while an eviction fails.
	Blocked, Refused bool

	// Deleting is true while pods that were deleted at the timeout may still end. Deleted names those of this round.
	Deleting bool
	Deleted  string
}

// Drain cordons the Node and evicts its pods, by Cluster API's rules and those of drain_pods.go. Call it again until
// nothing is awaited. It fails with a conflict if the MachineUpgrade has changed.
func (w *Cluster) Drain(ctx context.Context, request DrainRequest) (DrainProgress, error) {
	upgrade, name := request.Upgrade, request.Upgrade.Spec.NodeName
	if excludedFromDrains(request.Machine) {
		return DrainProgress{}, w.DisableScaleDown(ctx, upgrade)
	}
	nodes, err := w.readSomePlaces(ctx, name)
	if err != nil {
		return DrainProgress{}, err
	}
	// The last open node stays open, or a pod that ends meanwhile could not be replaced.
	cordon := slices.ContainsFunc(nodes.open, func(node *corev1.Node) bool { return node.Name != name })
	wasOpen := slices.ContainsFunc(nodes.open, func(node *corev1.Node) bool { return node.Name == name })
	if err := w.mark(ctx, upgrade, cordon); err != nil {
		return DrainProgress{}, err
	}
	// Each drain looks for places after its own cordon. So of two that begin at once, at most one counts on the other's node.
	if cordon && wasOpen {
		if nodes, err = w.readSomePlaces(ctx, name); err != nil {
			return DrainProgress{}, err
		}
	}
	nodes.close(request.Draining)

	var pods []*corev1.Pod
	err = each(ctx, w.client, &corev1.PodList{}, func(pod *corev1.Pod) {
		// What terminates on a node that stays open is none of our evictions.
		if concernsDrain(pod) && (cordon || !wasOpen || pod.DeletionTimestamp.IsZero()) {
			pods = append(pods, pod)
		}
	}, client.MatchingFields{"spec.nodeName": name})
	if err != nil || len(pods) == 0 {
		return DrainProgress{}, err
	}
	sorter, err := w.newSorter(ctx, nodes, upgrade.Spec.DrainOptions)
	if err != nil {
		return DrainProgress{}, err
	}
	sorted, err := sorter.sort(ctx, request.Machine, pods)
	if err != nil {
		return DrainProgress{}, err
	}

	progress, going := DrainProgress{Left: sorted.left.String()}, slices.Concat(sorted.evicted, sorted.awaited)
	switch {
	case len(sorted.blocking) > 0:
		// No pod is disturbed for a drain that cannot end.
		progress.Awaited, progress.Blocked = sorted.blocking.String(), true
	case len(going) == 0:
	case request.Overdue >= 0 && upgrade.Spec.DrainOptions.OnTimeout == inplacev1.DrainTimeoutDelete && request.Overdue < longestGrace(going)+deletionPatience:
		progress.Awaited, progress.Deleting = podsByCause{stillTerminating: going}.String(), true
		progress.Deleted, err = w.deletePods(ctx, going)
	default:
		progress.Awaited, progress.Refused, err = w.evict(ctx, sorter.rules, request.Machine, going)
	}
	return progress, err
}

func excludedFromDrains(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, clusterv1.ExcludeNodeDrainingAnnotation)
}

// evict returns what the drain then waits for, and whether an eviction was refused.
func (w *Cluster) evict(ctx context.Context, rules *drainRules, machine *clusterv1.Machine, pods []*corev1.Pod) (string, bool, error) {
	result, err := rules.evict(ctx, machine, pods)
	if err != nil {
		return "", false, err
	}
	var all budgets
	if len(result.PodsFailedEviction) > 0 {
		// The API server names no budget when a pod has several, and its counts would change the message.
		if all, err = w.readBudgets(ctx); err != nil {
			return "", false, err
		}
	}
	refused := podsByCause{}
	for failure, failed := range result.PodsFailedEviction {
		for _, pod := range failed {
			if blocking := all.blocking(pod); len(blocking) > 0 {
				refused.add("cannot be evicted, since "+blocking.String(), pod)
			} else {
				refused.add("cannot be evicted: "+failure, pod)
			}
		}
	}
	return sentences(
		refused,
		podsByCause{"awaited until complete, by a drain label or MachineDrainRule": result.PodsToWaitCompletedNow},
		podsByCause{stillTerminating: result.PodsDeletionTimestampSet},
		podsByCause{"later in the drain's order": slices.Concat(result.PodsToTriggerEvictionLater, result.PodsToWaitCompletedLater)},
	), len(refused) > 0, nil
}

// deletePods names those that were not terminating yet.
func (w *Cluster) deletePods(ctx context.Context, pods []*corev1.Pod) (string, error) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !pod.DeletionTimestamp.IsZero() })
	for _, pod := range pods {
		logging.Action(ctx, "Deleting", pod, "reason", "the drain has timed out")
		if err := w.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
			return "", errors.Wrapf(err, "deleting Pod %s", klog.KObj(pod))
		}
	}
	return NamePods(pods), nil
}

func longestGrace(pods []*corev1.Pod) time.Duration {
	var seconds int64
	for _, pod := range pods {
		seconds = max(seconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
	}
	return time.Duration(seconds) * time.Second
}
