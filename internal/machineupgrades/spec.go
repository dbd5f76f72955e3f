package machineupgrades

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/container"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// DrainBlocked is the reason of a MachineUpgrade with a pod that cannot be evicted. It stalls only at the drain's timeout.
const DrainBlocked = "DrainBlocked"

// NodeNotReturned is the reason of a MachineUpgrade whose node is overdue from its reboot.
const NodeNotReturned = "NodeNotReturned"

// Target is what Machines are to be upgraded to, and how.
type Target struct {
	Version   version.Version
	Artifacts inplacev1.Artifacts

	// Policy is namespace/name, or empty for the defaults.
	Policy string

	// Later are the versions of the Machine's later hops.
	Later []inplacev1.Stop

	// Maintenance is what the node is to have besides, and with KeepsVersion all that is left to do.
	Maintenance  inplacev1.Maintenance
	KeepsVersion bool

	// SkipsCoreDNS leaves it to KCP. CoreDNSImage is one that kubeadm does not know it will get, or "".
	SkipsCoreDNS bool
	CoreDNSImage string

	// Chores are those that staging has found, if it has been.
	Chores []inplacev1.Chore

	Drain        inplacev1.DrainPolicy
	IgnoreChecks []inplacev1.IgnorableCheck
	DryRun       bool
}

// Spec says what to do to the Machine, given what the cluster runs now.
func (t Target) Spec(snapshot *capi.Snapshot, state *workload.State, machine *clusterv1.Machine, goal inplacev1.MachineUpgradeGoal) inplacev1.MachineUpgradeSpec {
	node, kcp := state.Nodes[machine.Status.NodeRef.Name], snapshot.ControlPlane
	spec := inplacev1.MachineUpgradeSpec{
		ClusterName: snapshot.Cluster.Name, MachineName: machine.Name, NodeName: node.Name, ControlPlane: util.IsControlPlaneMachine(machine),
		Version: t.Version.String(), Artifacts: t.Artifacts, Policy: t.Policy, Goal: goal,
		Maintenance: t.Maintenance, KeepsVersion: t.KeepsVersion, Later: t.Later, IgnoreChecks: t.IgnoreChecks, DryRun: t.DryRun,
		Pool: snapshot.PoolOf(machine.Name), Drain: t.Drains(node.Running), DrainOptions: t.Drain.DrainOptions,
		Kubeadm: inplacev1.KubeadmOptions{
			OverwriteLocalChanges: slices.Contains(t.IgnoreChecks, inplacev1.LocalChangesCheck),

			PatchesDirectory: snapshot.PatchesDirectory(machine.Name),
			SkipCoreDNS:      t.SkipsCoreDNS || state.CoreDNSImage == "" || metav1.HasAnnotation(kcp.ObjectMeta, controlplanev1.SkipCoreDNSAnnotation),
			SkipKubeProxy:    SkipsKubeProxy(snapshot, state),
		},
	}
	if len(node.Running) > 0 {
		spec.From = slices.MinFunc(node.Running, version.Version.Compare).String()
	}
	// "upgrade node" goes to the version in kubeadm's ConfigMap, which "upgrade apply" has to raise first.
	spec.Kubeadm.Apply = spec.ControlPlane && !t.KeepsVersion && !state.ConfiguredVersion.Equal(t.Version)

	if spec.ControlPlane && !t.KeepsVersion && t.CoreDNSImage != "" {
		spec.Kubeadm.Images = []string{t.CoreDNSImage}
	}
	if !spec.ControlPlane && !t.KeepsVersion && !spec.Kubeadm.SkipKubeProxy {
		// An image that has no tag to change is not the one that kubeadm will install.
		if image, err := container.ModifyImageTag(state.KubeProxyImage, spec.Version); err == nil {
			spec.Kubeadm.Images = []string{image}
		}
	}
	return spec
}

// Drains reports whether a node that runs those versions is drained on its way to the target.
func (t Target) Drains(running []version.Version) bool {
	switch t.Drain.When {
	case inplacev1.DrainAlways:
		return true
	case inplacev1.DrainNever:
		return false
	default:
		return slices.ContainsFunc(running, func(v version.Version) bool { return !v.SameMinor(t.Version) }) ||
			slices.ContainsFunc(t.Chores, func(chore inplacev1.Chore) bool { return chore.Disruptive })
	}
}

// SkipsKubeProxy reports whether an upgrade leaves kube-proxy as it is.
func SkipsKubeProxy(snapshot *capi.Snapshot, state *workload.State) bool {
	return state.KubeProxyImage == "" || metav1.HasAnnotation(snapshot.ControlPlane.ObjectMeta, controlplanev1.SkipKubeProxyAnnotation)
}
