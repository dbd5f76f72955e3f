package workload

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// The label of our manager's pod, as config/manager has it.
const managerLabel, managerName = "app.kubernetes.io/name", "capi-inplace-manager"

// sorter decides what a drain does with each pod.
type sorter struct {
	rules   *drainRules
	vital   *vitalPods
	budgets budgets
	places  places
	options inplacev1.DrainOptions
}

// sortedPods are those of a node that Cluster API's rules do not skip.
type sortedPods struct {
	evicted, awaited []*corev1.Pod
	left, blocking   podsByCause
}

// newSorter must be called after the pods were read, so that it knows their namespaces.
func (w *Cluster) newSorter(ctx context.Context, nodes places, options inplacev1.DrainOptions) (*sorter, error) {
	rules, err := w.readDrainRules(ctx)
	if err != nil {
		return nil, err
	}
	all, err := w.readBudgets(ctx)
	if err != nil {
		return nil, err
	}
	vital, err := w.readVitalPods(ctx)
	return &sorter{rules: rules, vital: vital, budgets: all, places: nodes, options: options}, err
}

func (s *sorter) sort(ctx context.Context, machine *clusterv1.Machine, pods []*corev1.Pod) (sortedPods, error) {
	evictable, awaited, err := s.rules.sort(ctx, machine, pods)
	if err != nil {
		return sortedPods{}, err
	}
	sorted := sortedPods{awaited: awaited, left: podsByCause{}, blocking: podsByCause{}}
	for _, pod := range evictable {
		if !pod.DeletionTimestamp.IsZero() {
			sorted.evicted = append(sorted.evicted, pod)
			continue
		}
		stays, err := s.mustStay(ctx, pod)
		if err != nil {
			return sortedPods{}, err
		}
		switch blocks, keeps := s.chosen(pod, inplacev1.PodBlock), s.chosen(pod, inplacev1.PodKeep); {
		case stays != "":
			sorted.left.add(stays, pod)
		case blocks != "":
			sorted.blocking.add(blocks, pod)
		case keeps != "":
			sorted.left.add(keeps, pod)
		default:
			sorted.evicted = append(sorted.evicted, pod)
		}
	}
	return sorted, nil
}

// mustStay says why evicting the pod would turn a possible restart into an outage, or is "".
func (s *sorter) mustStay(ctx context.Context, pod *corev1.Pod) (string, error) {
	// Were its successor not to start, nobody would lift the cordon.
	if pod.Labels[managerLabel] == managerName {
		return "the upgrade's own manager", nil
	}
	log := klog.FromContext(ctx)
	if s.places.partial {
		// More places could not make a pod stay that some let go.
		if last, err := s.vital.lastOf(ctx, pod, s.places.open); err != nil || (last == "" && fitsElsewhere(log, pod, s.places.open)) {
			return "", err
		}
		all, err := s.rules.workload.readPlaces(ctx)
		if err != nil {
			return "", err
		}
		all.close(s.places.closed)
		s.places = all
	}
	if !fitsElsewhere(log, pod, s.places.open) && !s.leftToItsBudget(log, pod) {
		return "no other node is open and suits", nil
	}
	return s.vital.lastOf(ctx, pod, s.places.open)
}

// leftToItsBudget reports whether a pod with nowhere to go is to be evicted all the same, since leaving it would
// get round its budget: that allows no disruption, or may be all that keeps two nodes from going down together.
// On a cluster's only node, no budget could ever be met.
func (s *sorter) leftToItsBudget(log klog.Logger, pod *corev1.Pod) bool {
	return s.places.nodes > 1 && s.budgets.cover(pod) && (len(s.budgets.blocking(pod)) > 0 || fitsElsewhere(log, pod, s.places.inFlight))
}

// chosen says why the policy handles the pod in that way, or is "".
func (s *sorter) chosen(pod *corev1.Pod, handling inplacev1.PodHandling) string {
	switch {
	case s.options.EmptyDirPods == handling && hasEmptyDir(pod):
		return "emptyDir data, and drain.emptyDirPods is " + string(handling)
	case s.options.UnmanagedPods == handling && unmanaged(pod):
		return "no controller, and drain.unmanagedPods is " + string(handling)
	default:
		return ""
	}
}

// concernsDrain is false for the pods of our agent and of hooks. It is also false for a finished pod, which keeps
// its log that way, and which Cluster API would await until it is deleted.
func concernsDrain(pod *corev1.Pod) bool {
	return !isOurs(pod) && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func hasEmptyDir(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.EmptyDir != nil })
}

func unmanaged(pod *corev1.Pod) bool { return metav1.GetControllerOfNoCopy(pod) == nil }

func serving(pod *corev1.Pod) bool { return pod.DeletionTimestamp.IsZero() && isReady(pod) }
