package offline

import (
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/labels/format"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// linker ties saved objects to their owners by name, since UIDs are the first thing that people strip. Without
// owner references it goes by Cluster API's labels.
type linker struct {
	*capi.Parts

	// owners are by Kind/name, with the name both as it is and as a label would have it.
	owners map[string]client.Object
}

func link(parts *capi.Parts) error {
	l := linker{Parts: parts, owners: map[string]client.Object{}}
	l.register(parts.ControlPlane)
	for _, deployment := range parts.Deployments {
		l.register(deployment)
	}
	for i := range parts.MachinePools {
		l.register(&parts.MachinePools[i])
	}
	for _, set := range parts.Sets {
		l.register(set)
		kind, name := referredOwner(set, deploymentKind)
		if label := set.Labels[clusterv1.MachineDeploymentNameLabel]; kind == "" && label != "" {
			kind, name = deploymentKind, label
		}
		if kind == deploymentKind {
			if err := l.tie(set, kind, name); err != nil {
				return err
			}
		}
	}
	for _, machine := range parts.Machines {
		if err := l.linkMachine(machine); err != nil {
			return err
		}
	}
	return nil
}

func (l linker) register(owner client.Object) {
	owner.SetUID(types.UID(capi.ID(owner)))
	l.owners[owner.GetObjectKind().GroupVersionKind().Kind+"/"+format.MustFormatValue(owner.GetName())] = owner
	l.owners[capi.ID(owner)] = owner
}

func (l linker) linkMachine(machine *clusterv1.Machine) error {
	kind, name := referredOwner(machine, controlPlaneKind, setKind, deploymentKind, machinePoolKind)
	if kind == "" {
		kind, name = l.labelledOwner(machine)
	}
	switch kind {
	case controlPlaneKind, setKind:
		return l.tie(machine, kind, name)
	case deploymentKind:
		// A Machine that names only its MachineDeployment gets a MachineSet between the two.
		set := &clusterv1.MachineSet{TypeMeta: metav1.TypeMeta{Kind: setKind}, ObjectMeta: metav1.ObjectMeta{Name: "of " + name}}
		if err := l.tie(machine, kind, name); err != nil {
			return err
		}
		if l.owners[capi.ID(set)] == nil {
			set.OwnerReferences = machine.OwnerReferences
			l.register(set)
			l.Sets = append(l.Sets, set)
		}
		return l.tie(machine, setKind, set.Name)
	case machinePoolKind:
		// Its name is all that it takes to refuse it.
		if pool := (&clusterv1.MachinePool{TypeMeta: metav1.TypeMeta{Kind: kind}, ObjectMeta: metav1.ObjectMeta{Name: name}}); l.owners[capi.ID(pool)] == nil {
			l.register(pool)
			l.MachinePools = append(l.MachinePools, *pool)
		}
	}
	return nil
}

// referredOwner returns the object's controller or, failing that, an owner of one of the kinds.
func referredOwner(object client.Object, kinds ...string) (kind, name string) {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil {
		return ref.Kind, ref.Name
	}
	for _, ref := range object.GetOwnerReferences() {
		if slices.Contains(kinds, ref.Kind) {
			return ref.Kind, ref.Name
		}
	}
	return "", ""
}

func (l linker) labelledOwner(machine *clusterv1.Machine) (kind, name string) {
	set, deployment := machine.Labels[clusterv1.MachineSetNameLabel], machine.Labels[clusterv1.MachineDeploymentNameLabel]
	switch {
	case util.IsControlPlaneMachine(machine) || machine.Labels[clusterv1.MachineControlPlaneNameLabel] != "":
		return controlPlaneKind, l.ControlPlane.Name
	case deployment != "" && !l.isControlled(setKind+"/"+set):
		return deploymentKind, deployment
	case set != "":
		return setKind, set
	case machine.Labels[clusterv1.MachinePoolNameLabel] != "":
		return machinePoolKind, machine.Labels[clusterv1.MachinePoolNameLabel]
	default:
		return "", ""
	}
}

func (l linker) isControlled(id string) bool {
	return l.owners[id] != nil && metav1.GetControllerOfNoCopy(l.owners[id]) != nil
}

func (l linker) tie(object client.Object, kind, name string) error {
	owner := l.owners[kind+"/"+name]
	if owner == nil {
		return errors.Errorf("the input lacks %s/%s, the owner of %s. %s", kind, name, capi.ID(object), howToSave)
	}
	object.SetOwnerReferences([]metav1.OwnerReference{{Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: ptr.To(true)}})
	return nil
}
