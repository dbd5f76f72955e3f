package preflight

import (
	"maps"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Healthy finds the nodes and control-plane components that are not. A node whose upgrade is unfinished is
// excused, here and for etcd: it goes next, and finishing may be what heals it.
func Healthy(s *capi.Snapshot, state *workload.State) []plan.Finding {
	var findings findings
	for _, machine := range s.Machines {
		name := machine.Status.NodeRef.Name
		switch node, found := state.Nodes[name]; {
		case name == "":
			findings.add(plan.Wait, "NodeUnhealthy", capi.ID(machine), "has no Node yet. The upgrade goes on once it has joined or has been deleted.")
		case !found:
			findings.add(plan.Wait, "NodeUnhealthy", capi.ID(machine), "its Node %s does not exist. Repair the node or, unless the Cluster is held, delete the Machine.", name)
		case node.Problem != "" && !capi.Unfinished(machine):
			findings.add(plan.Wait, "NodeUnhealthy", capi.ID(machine), "%s. The upgrade goes on once the node is healthy.", node.Problem)
		}
	}
	for _, node := range withoutMachine(s, state) {
		if node.Problem != "" {
			findings.add(plan.Wait, "NodeUnhealthy", "Node/"+node.Name, "%s, and has no Machine. Repair or delete it.", node.Problem)
		}
	}
	return findings
}

// EtcdHealthy turns what is wrong with etcd's members, by Node, into findings.
func EtcdHealthy(s *capi.Snapshot, problems map[string]string) []plan.Finding {
	var findings findings
	for _, machine := range s.Machines {
		if problem := problems[machine.Status.NodeRef.Name]; problem != "" && !capi.Unfinished(machine) {
			findings.add(plan.Wait, "EtcdUnhealthy", capi.ID(machine), "%s. The upgrade goes on once etcd is healthy.", problem)
		}
	}
	return findings
}

// Upgradable finds the nodes that we cannot upgrade.
func Upgradable(s *capi.Snapshot, state *workload.State, target version.Version) []plan.Finding {
	var findings findings
	for _, machine := range s.Machines {
		switch node, found := state.Nodes[machine.Status.NodeRef.Name]; {
		case node.OperatingSystem == "windows":
			findings.add(plan.Error, "UnsupportedNode", capi.ID(machine), "runs Windows, which cannot be upgraded in place. Upgrade the Cluster by replacing its Machines.")
		case found && node.Architecture != "amd64" && node.Architecture != "arm64":
			findings.add(plan.Error, "UnsupportedArchitecture", capi.ID(machine),
				"its Node %s has the status.nodeInfo.architecture %q, and the agent runs only on amd64 and arm64. Upgrade the Cluster by replacing its Machines.",
				node.Name, node.Architecture)
		}
	}
	for _, node := range withoutMachine(s, state) {
		if len(node.Running) > 0 && !plan.WithinSkew(node.Running[0], target) {
			findings.add(plan.Error, "VersionSkew", "Node/"+node.Name,
				"has no Machine and runs %s, which is too old for an API server at %s. Upgrade it by hand first.", node.Running[0], target)
		} else {
			findings.add(plan.Warning, "NodeWithoutMachine", "Node/"+node.Name, "has no Machine, and so is not upgraded. Upgrade it by hand afterwards.")
		}
	}
	return findings
}

// AddOns finds those that somebody has replaced.
func AddOns(state *workload.State) []plan.Finding {
	var findings findings
	for _, id := range slices.Sorted(maps.Keys(state.ReplacedAddOns)) {
		findings.add(plan.Warning, "AddOnReplaced", id, "runs %s, which is not the image that kubeadm installs, so kubeadm leaves it alone. Upgrade it yourself.", state.ReplacedAddOns[id])
	}
	return findings
}

func withoutMachine(s *capi.Snapshot, state *workload.State) []workload.Node {
	nodes := maps.Clone(state.Nodes)
	for _, machine := range s.Machines {
		delete(nodes, machine.Status.NodeRef.Name)
	}
	var sorted []workload.Node
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		sorted = append(sorted, nodes[name])
	}
	return sorted
}
