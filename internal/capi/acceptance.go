package capi

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// AwaitedPause says which object's controller has yet to show that it saw the pause and the object's latest
// spec. It returns "" when all have. After a hand-back, that proves that their caches hold what we wrote.
func (s *Snapshot) AwaitedPause() string {
	for _, object := range s.Objects() {
		if awaited := await(object, clusterv1.PausedCondition, metav1.ConditionTrue); awaited != "" {
			return awaited
		}
	}
	return ""
}

// AwaitedAcceptance says what Cluster API has yet to show before the guard may go, or "" once it has accepted
// the released pool. isTarget tells whether a version that a kubelet reports is the target.
func (s *Snapshot) AwaitedAcceptance(pool *Pool, target version.Version, isTarget func(version.Version) bool) string {
	if awaited := s.awaitedUnpause(); awaited != "" {
		return awaited
	}
	if pool == nil || pool.Version() != target.String() {
		return "" // No template changed, so nothing can be found out of date.
	}
	reportsOtherwise := func(machine *clusterv1.Machine) bool {
		kubelet, err := version.Parse(ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion)
		return err == nil && !kubelet.Equal(target) && isTarget(kubelet)
	}
	if (pool.controlPlane != nil || pool.deployment != nil) && slices.ContainsFunc(pool.Machines, reportsOtherwise) {
		return awaitedNoRollout(pool.Machines)
	}

	var owner Object
	switch {
	case pool.controlPlane != nil:
		// KCP's conditions can be current while its cache of Machines is not; the version in its status
		// comes from that cache.
		owner = pool.controlPlane
		if reported := pool.controlPlane.Status.Version; reported != target.String() { //nolint:staticcheck // Its successor is missing before Cluster API v1.14.
			return fmt.Sprintf("%s to report %s instead of %s", pool.ID, target, reported)
		}
	case pool.deployment != nil:
		owner = pool.deployment
	default:
		return "" // Cluster API has no notion of up to date for other pools.
	}

	for _, machine := range pool.Machines {
		if awaited := await(machine, clusterv1.MachineUpToDateCondition, metav1.ConditionTrue); awaited != "" && machine.Spec.Version != "" {
			return awaited
		}
	}
	if awaited := await(owner, clusterv1.MachinesUpToDateCondition, metav1.ConditionTrue); awaited != "" {
		return awaited
	}
	return await(owner, clusterv1.RollingOutCondition, metav1.ConditionFalse)
}

// AwaitedRelease is AwaitedAcceptance for a pool in which some node does not run the target, as after an abandon or
// a rollback. Such a pool never becomes up to date under the guard, but the Machines that declare the target must be
// seen to need no rollout.
func (s *Snapshot) AwaitedRelease(pool *Pool, target version.Version) string {
	if awaited := s.awaitedUnpause(); awaited != "" || pool.Version() != target.String() || (pool.controlPlane == nil && pool.deployment == nil) {
		return awaited
	}
	return awaitedNoRollout(slices.DeleteFunc(slices.Clone(pool.Machines), func(machine *clusterv1.Machine) bool { return machine.Spec.Version != target.String() }))
}

// awaitedUnpause keeps the next hold from mistaking this pause's conditions for its own.
func (s *Snapshot) awaitedUnpause() string {
	for _, object := range s.Objects() {
		if awaited := await(object, clusterv1.PausedCondition, metav1.ConditionFalse); awaited != "" && !annotations.HasPaused(object) {
			return awaited
		}
	}
	return ""
}

// awaitedNoRollout also suits kubelets that spell their version differently from the Machine's spec. Cluster API
// never calls those up to date, but has one reason for "would be rolled out" and another for "only the kubelet differs".
func awaitedNoRollout(machines []*clusterv1.Machine) string {
	for _, machine := range machines {
		condition := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineUpToDateCondition)
		if condition == nil || condition.ObservedGeneration != machine.Generation ||
			(condition.Status != metav1.ConditionTrue && condition.Reason != clusterv1.MachineUpToDateUpdatingReason) {
			return ID(machine) + " to show that it needs no rollout"
		}
	}
	return ""
}

// await goes by the condition's own observedGeneration, since the one in KCP's status can stay stale.
func await(object Object, conditionType string, want metav1.ConditionStatus) string {
	condition := meta.FindStatusCondition(object.GetConditions(), conditionType)
	if condition != nil && condition.Status == want && condition.ObservedGeneration == object.GetGeneration() {
		return ""
	}
	return fmt.Sprintf("%s to show %s=%s", ID(object), conditionType, want)
}
