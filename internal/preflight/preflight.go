// Package preflight holds the checks that must pass before anything starts. Each is a pure function of
// facts that were gathered beforehand.
package preflight

import (
	"fmt"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// MaxMachines is the most that a Cluster may have.
const MaxMachines = 5000

// PausedCheck is the check that finds someone else's pause.
const PausedCheck = "Paused"

// RemediatingCheck is the check that finds a Machine which is left to Cluster API.
const RemediatingCheck = "Remediating"

// Supported finds what makes a Cluster one that we cannot upgrade.
func Supported(s *capi.Snapshot) []plan.Finding {
	var findings findings
	cluster := capi.ID(s.Cluster)

	switch ref := s.Cluster.Spec.ControlPlaneRef; {
	case s.Cluster.Spec.Topology.IsDefined() && !ref.IsDefined():
		findings.add(plan.Wait, "TopologyNotReconciled", cluster, "has no control plane yet. The upgrade waits for %s.", s.AwaitedTopology(false))
	case !ref.IsDefined():
		findings.add(plan.Error, "UnsupportedControlPlane", cluster,
			"has no control plane provider, and only a KubeadmControlPlane can be upgraded in place. Have one adopt its control-plane Machines.")
	case !capi.IsKubeadmControlPlane(ref):
		findings.add(plan.Error, "UnsupportedControlPlane", cluster,
			"has the control plane %s/%s, and only a KubeadmControlPlane can be upgraded in place. Upgrade it through its own provider.", ref.Kind, ref.Name)
	case s.ControlPlane == nil:
		findings.add(plan.Wait, "ControlPlaneNotFound", "KubeadmControlPlane/"+ref.Name,
			"does not exist. Create it, or correct spec.controlPlaneRef of %s.", cluster)
	}
	for i := range s.MachinePools {
		findings.add(plan.Error, "UnsupportedMachinePool", capi.ID(&s.MachinePools[i]),
			"cannot be upgraded in place, since its provider manages its instances. Replace it with a MachineDeployment, or upgrade the Cluster by replacing its Machines.")
	}
	if len(s.MachinePools) == 0 && len(s.Cluster.Spec.Topology.Workers.MachinePools) > 0 {
		findings.add(plan.Error, "UnsupportedMachinePool", cluster,
			"has MachinePools in its topology, which cannot be upgraded in place. Replace them with MachineDeployments, or upgrade the Cluster by replacing its Machines.")
	}
	if len(findings) == 0 {
		for _, machine := range s.Strays {
			findings.add(plan.Wait, "UnsupportedMachine", capi.ID(machine),
				"belongs neither to the KubeadmControlPlane nor to a MachineSet, and is no worker without an owner. Wait until it is adopted, or delete it.")
		}
	}
	return append(findings, Size(s.Cluster, len(s.Machines))...)
}

// Size finds a Cluster with more Machines than we support.
func Size(cluster *clusterv1.Cluster, machines int) []plan.Finding {
	var findings findings
	if machines > MaxMachines {
		findings.add(plan.Error, "TooManyMachines", capi.ID(cluster), "has %d Machines, and at most %d are supported. Upgrade it by replacing its Machines.", machines, MaxMachines)
	}
	return findings
}

// Unpaused finds the pauses that are not ours.
func Unpaused(s *capi.Snapshot) []plan.Finding {
	var findings findings
	if capi.PausedByOthers(s.Cluster) {
		findings.add(plan.Wait, PausedCheck, capi.ID(s.Cluster), "was paused by someone else. The upgrade goes on once spec.paused is unset.")
	}
	for _, object := range append(s.Objects(), s.Cluster) {
		if annotations.HasPaused(object) {
			findings.add(plan.Wait, PausedCheck, capi.ID(object), "was paused by someone else. The upgrade goes on once its annotation %s is removed.", clusterv1.PausedAnnotation)
		}
	}
	return findings
}

// Settled finds what Cluster API is busy with. rollouts has the reason for each pool that it would roll out.
func Settled(s *capi.Snapshot, rollouts map[string]string) []plan.Finding {
	var findings findings
	for _, pool := range s.Pools {
		if reason := rollouts[pool.ID]; reason != "" {
			findings = append(findings, Rollout(pool.ID, reason))
		}
	}
	for _, object := range s.Objects() {
		if !object.GetDeletionTimestamp().IsZero() {
			findings.add(plan.Wait, "Deleting", capi.ID(object), "is being deleted. The upgrade goes on once it is gone.")
		}
	}
	for _, machine := range s.Machines {
		if _, updating := machine.Annotations[clusterv1.UpdateInProgressAnnotation]; updating {
			findings.add(plan.Wait, "RolloutInProgress", capi.ID(machine), "is being updated in place by Cluster API. The upgrade goes on once that has ended.")
		}
		if capi.Flagged(machine) {
			findings = append(findings, Flagged(machine))
		}
	}
	if kcp := s.ControlPlane; kcp != nil {
		if has, wants := len(s.Pools[0].Machines), int(ptr.Deref(kcp.Spec.Replicas, 1)); has != wants {
			findings.add(plan.Wait, "Scaling", capi.ID(kcp), "has %d Machines and wants %d. The upgrade goes on once the two agree.", has, wants)
		}
	}
	return findings
}

// Rollout is the finding for a pool whose Machines Cluster API would replace.
func Rollout(pool, reason string) plan.Finding {
	return plan.Finding{
		Severity: plan.Wait, Check: "RolloutInProgress", Object: pool,
		Message: fmt.Sprintf("has a rollout under way or due (%s). Let it finish or, while the Cluster is held, revert the change that asks for it.", reason),
	}
}

// Flagged is the finding for a Machine that is left to Cluster API's remediation.
func Flagged(machine *clusterv1.Machine) plan.Finding {
	return plan.Finding{
		Severity: plan.Wait, Check: RemediatingCheck, Object: capi.ID(machine),
		Message: "is marked for remediation. The upgrade goes on once it is healthy again or has been replaced.",
	}
}

type findings []plan.Finding

func (f *findings) add(severity plan.Severity, check, object, format string, args ...any) {
	*f = append(*f, plan.Finding{Severity: severity, Check: check, Object: object, Message: fmt.Sprintf(format, args...)})
}
