package lab

import (
	"context"
	stderrors "errors"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WaitSettled waits until CheckSettled passes. It fails at once when a node has failed to boot.
func (c *Cluster) WaitSettled(ctx context.Context) error {
	return errors.Wrapf(c.lab.Eventually(ctx, c.CheckSettled), "waiting for Cluster %s to settle", c.Key(""))
}

// CheckSettled returns nil if Cluster API calls the cluster available and up to date, every pool has the
// Machines that it asks for, and all of them are ready.
func (c *Cluster) CheckSettled(ctx context.Context) error {
	s, err := c.readState(ctx)
	if err != nil {
		return err
	}
	return s.checkSettled()
}

func (s *state) checkSettled() error {
	for _, m := range s.labMachines.Items {
		if m.Status.BootFailure != "" {
			return Final(errors.Errorf("node %s of LabMachine %s failed to boot: %s", m.Status.NodeName, m.Name, m.Status.BootFailure))
		}
	}
	problems := []error{
		expect(&s.cluster, clusterv1.ClusterAvailableCondition, metav1.ConditionTrue),
		expect(&s.cluster, clusterv1.ClusterControlPlaneMachinesUpToDateCondition, metav1.ConditionTrue),
		expect(&s.controlPlane, clusterv1.MachinesUpToDateCondition, metav1.ConditionTrue),
		expect(&s.controlPlane, clusterv1.MachinesReadyCondition, metav1.ConditionTrue),
		expect(&s.controlPlane, clusterv1.RollingOutCondition, metav1.ConditionFalse),
		s.checkReplicas(&s.controlPlane, s.controlPlane.Spec.Replicas, clusterv1.MachineControlPlaneNameLabel),
	}
	// It stays unknown for ever if a worker belongs to no MachineDeployment.
	if conditions.IsFalse(&s.cluster, clusterv1.ClusterWorkerMachinesUpToDateCondition) {
		problems = append(problems, expect(&s.cluster, clusterv1.ClusterWorkerMachinesUpToDateCondition, metav1.ConditionTrue))
	}
	for _, deployment := range s.deployments.Items {
		problems = append(problems,
			expect(&deployment, clusterv1.MachinesUpToDateCondition, metav1.ConditionTrue),
			expect(&deployment, clusterv1.RollingOutCondition, metav1.ConditionFalse),
			s.checkReplicas(&deployment, deployment.Spec.Replicas, clusterv1.MachineDeploymentNameLabel))
	}
	for _, set := range s.sets.Items {
		problems = append(problems, s.checkReplicas(&set, set.Spec.Replicas, clusterv1.MachineSetNameLabel))
	}
	for _, machine := range s.machines.Items {
		problems = append(problems, expect(&machine, clusterv1.MachineAvailableCondition, metav1.ConditionTrue))
		// Cluster API writes a Machine's conditions before the rest of its status.
		if !machine.Status.NodeRef.IsDefined() || len(machine.Status.Addresses) == 0 {
			problems = append(problems, errors.Errorf("%s has no Node or no address yet", describe(&machine)))
		}
		// Only a control plane and a MachineDeployment judge whether their Machines are up to date.
		if machine.Labels[clusterv1.MachineControlPlaneNameLabel] != "" || machine.Labels[clusterv1.MachineDeploymentNameLabel] != "" {
			problems = append(problems, expect(&machine, clusterv1.MachineUpToDateCondition, metav1.ConditionTrue))
		}
	}
	return stderrors.Join(problems...)
}

// checkReplicas counts the Machines themselves, since a pool's status can read full in the middle of a rollout.
func (s *state) checkReplicas(pool client.Object, replicas *int32, label string) error {
	var count int32
	for _, machine := range s.machines.Items {
		if machine.Labels[label] == pool.GetName() {
			count++
		}
	}
	if want := ptr.Deref(replicas, 1); count != want {
		return errors.Errorf("%s has %d Machines and wants %d", describe(pool), count, want)
	}
	return nil
}

// expect returns nil if a condition has the wanted status at the object's current generation.
func expect(object interface {
	client.Object
	conditions.Getter
}, conditionType string, want metav1.ConditionStatus,
) error {
	switch condition := conditions.Get(object, conditionType); {
	case condition == nil:
		return errors.Errorf("%s has no condition %s", describe(object), conditionType)
	case condition.Status != want:
		return errors.Errorf("%s has %s=%s (%s) %s", describe(object), conditionType, condition.Status, condition.Reason, condition.Message)
	case condition.ObservedGeneration != object.GetGeneration():
		return errors.Errorf("%s has %s from an earlier generation", describe(object), conditionType)
	default:
		return nil
	}
}
