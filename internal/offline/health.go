package offline

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// The conditions that stand in for what the manager would ask of the workload cluster.
var (
	nodeConditions = []string{
		clusterv1.MachineNodeReadyCondition,
		controlplanev1.KubeadmControlPlaneMachineAPIServerPodHealthyCondition,
		controlplanev1.KubeadmControlPlaneMachineControllerManagerPodHealthyCondition,
		controlplanev1.KubeadmControlPlaneMachineSchedulerPodHealthyCondition,
	}
	etcdConditions = []string{controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition}

	usedConditions = slices.Concat(nodeConditions, etcdConditions, []string{
		clusterv1.MachineUpToDateCondition, clusterv1.MachineHealthCheckSucceededCondition, clusterv1.MachineOwnerRemediatedCondition,
	})
)

// nodesOf returns the workload cluster as the Machines show it, and what is wrong with etcd by Node. What a stripped
// Machine does not show is taken to be in order.
func nodesOf(s *capi.Snapshot) (_ *workload.State, etcdProblems map[string]string) {
	state, etcdProblems := &workload.State{Nodes: map[string]workload.Node{}}, map[string]string{}
	for _, machine := range s.Machines {
		name, info := machine.Status.NodeRef.Name, ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{})
		if name == "" {
			continue
		}
		node := workload.Node{Name: name, OperatingSystem: info.OperatingSystem, Architecture: info.Architecture, Problem: shown(machine, nodeConditions)}
		if node.Architecture == "" {
			node.Architecture = "amd64"
		}
		state.Nodes[name], etcdProblems[name] = node, shown(machine, etcdConditions)
	}
	return state, etcdProblems
}

// shown describes those of the conditions that a trimmed Machine has.
func shown(machine *clusterv1.Machine, conditions []string) string {
	var problems []string
	for _, c := range machine.Status.Conditions {
		if slices.Contains(conditions, c.Type) {
			problems = append(problems, strings.TrimSuffix(fmt.Sprintf("shows %s=%s (%s)", c.Type, c.Status, c.Reason), " ()"))
		}
	}
	return strings.Join(problems, ", ")
}

// rolloutsOf returns the reason for each pool whose Machines show a rollout. Cluster API's own comparisons would need
// every template in full.
func rolloutsOf(s *capi.Snapshot) map[string]string {
	rollouts := map[string]string{}
	if capi.HoldOn(s.Cluster).State != capi.Unheld {
		return rollouts // Conditions stand still during a hold.
	}
	for _, pool := range s.Pools {
		for _, machine := range pool.Machines {
			if c := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineUpToDateCondition); c != nil && c.Reason == clusterv1.MachineNotUpToDateReason {
				rollouts[pool.ID] = capi.ID(machine) + " is out of date"
				break
			}
		}
	}
	return rollouts
}
