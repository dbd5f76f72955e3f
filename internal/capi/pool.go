package capi

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unownedPool is the ID of the pool of Machines that have no owner.
const unownedPool = "Machines/unowned"

// Pool is the KubeadmControlPlane, a MachineDeployment, a MachineSet without one, or the Machines without an owner.
type Pool struct {
	// ID is the pool as Kind/name.
	ID       string
	Machines []*clusterv1.Machine

	controlPlane *controlplanev1.KubeadmControlPlane
	deployment   *clusterv1.MachineDeployment

	// Both are by Machine name. Only the control plane compares them with its templates.
	configs       map[string]*bootstrapv1.KubeadmConfig
	infraMachines map[string]*unstructured.Unstructured

	// sets are all revisions of the deployment, or the one MachineSet that has no deployment.
	sets []*clusterv1.MachineSet
}

// IsControlPlane reports whether the pool is the KubeadmControlPlane.
func (p *Pool) IsControlPlane() bool { return p.controlPlane != nil }

// Has reports whether the object, as Kind/name, is the pool's owner or one of its Machines.
func (p *Pool) Has(id string) bool {
	return id == p.ID || slices.ContainsFunc(p.Machines, func(machine *clusterv1.Machine) bool { return ID(machine) == id })
}

// owner returns the object that holds the pool's template, or nil.
func (p *Pool) owner() client.Object {
	switch {
	case p.controlPlane != nil:
		return p.controlPlane
	case p.deployment != nil:
		return p.deployment
	case len(p.sets) == 1:
		return p.sets[0]
	default:
		return nil
	}
}

// Labels returns those of the pool's owner, if it has one.
func (p *Pool) Labels() map[string]string {
	if owner := p.owner(); owner != nil {
		return owner.GetLabels()
	}
	return nil
}

// Version returns the version that the pool's template declares, if any.
func (p *Pool) Version() string {
	switch {
	case p.controlPlane != nil:
		return p.controlPlane.Spec.Version
	case p.deployment != nil:
		return p.deployment.Spec.Template.Spec.Version
	case len(p.sets) == 1:
		return p.sets[0].Spec.Template.Spec.Version
	default:
		return ""
	}
}

// Pool returns the pool with that ID, or nil.
func (s *Snapshot) Pool(id string) *Pool {
	for _, pool := range s.Pools {
		if pool.ID == id {
			return pool
		}
	}
	return nil
}

// PoolOf returns the ID of the Machine's pool, or "".
func (s *Snapshot) PoolOf(machine string) string {
	for _, pool := range s.Pools {
		if slices.ContainsFunc(pool.Machines, func(m *clusterv1.Machine) bool { return m.Name == machine }) {
			return pool.ID
		}
	}
	return ""
}

func (s *Snapshot) groupIntoPools() {
	machines, sets := byController(s.Machines), byController(s.sets)
	if kcp := s.ControlPlane; kcp != nil {
		s.Pools = append(s.Pools, &Pool{ID: ID(kcp), controlPlane: kcp, configs: s.configs, infraMachines: s.infraMachines, Machines: machines[kcp.UID]})
	}
	for _, deployment := range s.deployments {
		pool := &Pool{ID: ID(deployment), deployment: deployment, sets: sets[deployment.UID]}
		for _, set := range pool.sets {
			pool.Machines = append(pool.Machines, machines[set.UID]...)
		}
		s.Pools = append(s.Pools, pool)
	}
	for _, set := range s.sets {
		if metav1.GetControllerOf(set) == nil {
			s.Pools = append(s.Pools, &Pool{ID: ID(set), sets: []*clusterv1.MachineSet{set}, Machines: machines[set.UID]})
		}
	}

	pooled := map[string]bool{}
	for _, pool := range s.Pools {
		for _, machine := range pool.Machines {
			pooled[machine.Name] = true
		}
	}
	unowned := &Pool{ID: unownedPool}
	for _, machine := range s.Machines {
		switch {
		case pooled[machine.Name]:
		case metav1.GetControllerOf(machine) == nil && !util.IsControlPlaneMachine(machine):
			unowned.Machines = append(unowned.Machines, machine)
		default:
			s.Strays = append(s.Strays, machine)
		}
	}
	if len(unowned.Machines) > 0 {
		s.Pools = append(s.Pools, unowned)
	}
}

// Object is one of the Cluster API objects that obey a pause.
type Object interface {
	client.Object
	GetConditions() []metav1.Condition
}

// Objects returns the control plane and every MachineDeployment, MachineSet and Machine.
func (s *Snapshot) Objects() []Object {
	var objects []Object
	if s.ControlPlane != nil {
		objects = append(objects, s.ControlPlane)
	}
	return slices.Concat(objects, asObjects(s.deployments), asObjects(s.sets), asObjects(s.Machines))
}

func asObjects[T Object](items []T) []Object {
	objects := make([]Object, len(items))
	for i, item := range items {
		objects[i] = item
	}
	return objects
}

// ID names an object as Kind/name. A typed client leaves the kind empty, so it is taken from the Go type.
func ID(object client.Object) string {
	kind := object.GetObjectKind().GroupVersionKind().Kind
	if kind == "" {
		kind = reflect.TypeOf(object).Elem().Name()
	}
	return kind + "/" + object.GetName()
}

// byController groups objects by the UID of the owner that controls them.
func byController[T client.Object](objects []T) map[types.UID][]T {
	groups := map[types.UID][]T{}
	for _, object := range objects {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			groups[owner.UID] = append(groups[owner.UID], object)
		}
	}
	return groups
}
