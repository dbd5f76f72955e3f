package extension

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Each check returns a message with object, cause and remedy, or "" if it passes.

// obstacle is what keeps the Machine from being given its next goal.
func (s *situation) obstacle() string {
	return cmp.Or(
		s.outOfReach(), s.otherUnfinished(), s.aheadOfControlPlane(), s.shortOfMembers(),
		first(preflight.Unpaused(s.snapshot)), s.churn(), first(preflight.Healthy(s.snapshot, s.state)),
	)
}

// outOfReach repeats what was asked before the change was taken on, since the pool may have been edited in between.
func (s *situation) outOfReach() string {
	cause := s.impossible(s.machine)
	if cause == "" {
		return ""
	}
	return fmt.Sprintf("%s: cannot be upgraded in place, because %s. Delete it to have it replaced.", capi.ID(s.machine), cause)
}

// otherUnfinished is needed because the health checks excuse such a node, which a ClusterUpgrade would take next.
// Here the order is Cluster API's.
func (s *situation) otherUnfinished() string {
	for _, machine := range s.snapshot.Machines {
		if machine.Name != s.machine.Name && capi.Unfinished(machine) {
			return capi.ID(machine) + ": may be between two versions. Roll it back at its console, or delete it."
		}
	}
	return ""
}

// aheadOfControlPlane is needed because Cluster API starts on a MachineDeployment without waiting for KCP.
func (s *situation) aheadOfControlPlane() string {
	if util.IsControlPlaneMachine(s.machine) {
		return ""
	}
	for _, machine := range s.controlPlane() {
		if slices.ContainsFunc(s.node(machine).Running, func(v version.Version) bool { return v.Minor() < s.target.Version.Minor() }) {
			return cmp.Or(s.aheadOfDeclared(), fmt.Sprintf("%s: still runs an older minor than %s. Workers follow once the control plane is upgraded.", capi.ID(machine), s.target.Version))
		}
	}
	return ""
}

// shortOfMembers does not pass by itself: KCP creates no Machine while it waits for an update.
func (s *situation) shortOfMembers() string {
	kcp := s.snapshot.ControlPlane
	has, wants := len(s.controlPlane()), int(ptr.Deref(kcp.Spec.Replicas, 1))
	if has >= wants || !util.IsControlPlaneMachine(s.machine) {
		return ""
	}
	return fmt.Sprintf("%s: has %d Machines and wants %d, so none can be spared. Remove the annotation %s from %s to let it scale up. "+
		"KCP then counts that Machine as updated, so upgrade it afterwards by the annotation %s.",
		capi.ID(kcp), has, wants, clusterv1.UpdateInProgressAnnotation, capi.ID(s.machine), inplacev1.VersionAnnotation)
}

// churn finds the Machines that Cluster API is taking away.
func (s *situation) churn() string {
	for _, machine := range s.snapshot.Machines {
		if !machine.DeletionTimestamp.IsZero() {
			return capi.ID(machine) + ": is being deleted. The upgrade goes on once it is gone."
		}
		if capi.Flagged(machine) {
			return preflight.Flagged(machine).String()
		}
	}
	return ""
}

// kcpPreflight are the conditions that KCP wants true of a Machine, as far as it has them.
var kcpPreflight = []string{
	controlplanev1.KubeadmControlPlaneMachineAPIServerPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineControllerManagerPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineSchedulerPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineEtcdPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition,
}

// upset is what keeps an upgraded Machine from being called done. KCP then picks the next one, and deletes it
// instead if it alone is unhealthy, as it may be for a moment after another's API server and etcd have restarted.
func (s *situation) upset() string {
	concerned := []*clusterv1.Machine{s.machine}
	if util.IsControlPlaneMachine(s.machine) {
		concerned = s.controlPlane()
	}
	const goesOn = "Cluster API is told to go on once that has passed."
	for _, machine := range concerned {
		if problem := s.node(machine).Problem; problem != "" {
			return fmt.Sprintf("%s: %s. %s", capi.ID(machine), problem, goesOn)
		}
		for _, kind := range kcpPreflight {
			if condition := conditions.Get(machine, kind); condition != nil && condition.Status != metav1.ConditionTrue {
				return fmt.Sprintf("%s: has %s=%s. %s", capi.ID(machine), kind, condition.Status, goesOn)
			}
		}
	}
	return ""
}

func first(findings []plan.Finding) string {
	if len(findings) == 0 {
		return ""
	}
	return findings[0].String()
}
