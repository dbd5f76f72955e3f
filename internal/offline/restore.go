package offline

import (
	"fmt"

	"github.com/pkg/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// restore makes up for what saved objects may have been stripped of, and refuses them if others are missing.
func restore(parts capi.Parts) (*capi.Snapshot, error) {
	cluster, ref := capi.ID(parts.Cluster), parts.Cluster.Spec.ControlPlaneRef
	switch {
	case ref.IsDefined() && !capi.IsKubeadmControlPlane(ref):
		return parts.Snapshot(), nil // It is refused, whatever else it has.
	case ref.IsDefined() && parts.ControlPlane == nil:
		return nil, errors.Errorf("the input lacks %s/%s, the control plane of %s. %s", ref.Kind, ref.Name, cluster, howToSave)
	case len(parts.Machines) == 0:
		return nil, errors.Errorf("the input has no Machine of %s. %s", cluster, howToSave)
	case !ref.IsDefined() && parts.Cluster.Spec.Topology.IsDefined():
		return nil, errors.Errorf("%s has Machines but no spec.controlPlaneRef, which Cluster API sets for a topology. Give it the kind and name of its KubeadmControlPlane", cluster)
	case !ref.IsDefined():
		return parts.Snapshot(), nil
	}
	if err := link(&parts); err != nil {
		return nil, err
	}
	for _, machine := range parts.Machines {
		// Only a phase can show that a Machine has no Node yet.
		if status := &machine.Status; !status.NodeRef.IsDefined() && (status.Phase == "" || status.Phase == string(clusterv1.MachinePhaseRunning)) {
			status.NodeRef.Name = machine.Name
		}
	}

	s := parts.Snapshot()
	for _, pool := range s.Pools {
		if len(pool.Machines) == 0 && (pool.IsControlPlane() || reported(pool) > 0) {
			return nil, errors.Errorf("the input has none of the Machines of %s. %s", pool.ID, howToSave)
		}
	}
	if s.ControlPlane.Spec.Replicas == nil {
		s.ControlPlane.Spec.Replicas = ptr.To(int32(len(s.Pools[0].Machines))) //nolint:gosec // At most preflight.MaxMachines.
	}
	return s, nil
}

// reported returns how many Machines a MachineDeployment's status counts.
func reported(pool *capi.Pool) int {
	if pool.Deployment() == nil {
		return 0
	}
	return int(ptr.Deref(pool.Deployment().Status.Replicas, 0))
}

// incomplete warns of the MachineDeployments that have fewer Machines than they count or want.
func incomplete(s *capi.Snapshot) (findings []plan.Finding) {
	for _, pool := range s.Pools {
		if pool.Deployment() == nil {
			continue
		}
		if expected := max(reported(pool), int(ptr.Deref(pool.Deployment().Spec.Replicas, 0))); len(pool.Machines) < expected {
			findings = append(findings, plan.Finding{
				Severity: plan.Warning, Check: "MachinesMissing", Object: pool.ID,
				Message: fmt.Sprintf("has %d replicas, and the plan covers only the %d whose Machines were read. Read the objects again once all are there.", expected, len(pool.Machines)),
			})
		}
	}
	return findings
}
