package preflight

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

func withMachinesOn(nodes ...string) *capi.Snapshot {
	s := &capi.Snapshot{}
	for _, node := range nodes {
		s.Machines = append(s.Machines, &clusterv1.Machine{
			ObjectMeta: metav1.ObjectMeta{Name: "m-" + node},
			Status:     clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: node}},
		})
	}
	return s
}

func TestEveryUnhealthyNodeIsWaitedFor(t *testing.T) {
	state := &workload.State{Nodes: map[string]workload.Node{
		"well":  {Name: "well"},
		"sick":  {Name: "sick", Problem: "Node sick is not Ready"},
		"stray": {Name: "stray", Problem: "Node stray is not Ready"},
	}}
	NewWithT(t).Expect(Healthy(withMachinesOn("well", "sick", "gone", ""), state)).To(ConsistOf(
		finding(plan.Wait, "NodeUnhealthy", "Machine/m-sick", "is not Ready"),
		finding(plan.Wait, "NodeUnhealthy", "Machine/m-gone", "does not exist"),
		finding(plan.Wait, "NodeUnhealthy", "Machine/m-", "no Node yet"),
		finding(plan.Wait, "NodeUnhealthy", "Node/stray", "has no Machine"),
	))
}

func TestEveryUnhealthyEtcdMemberIsWaitedFor(t *testing.T) {
	problems := map[string]string{"cp2": "its etcd member does not answer", "cp3": "its etcd member has raised the alarm NOSPACE"}
	NewWithT(t).Expect(EtcdHealthy(withMachinesOn("cp1", "cp2", "cp3"), problems)).To(ConsistOf(
		finding(plan.Wait, "EtcdUnhealthy", "Machine/m-cp2", "does not answer"),
		finding(plan.Wait, "EtcdUnhealthy", "Machine/m-cp3", "NOSPACE"),
	))
}
