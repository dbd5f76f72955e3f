// Package capi reads Cluster API's objects, and is the only code that writes them.
package capi

import (
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Snapshot is one Cluster's objects at one moment.
type Snapshot struct {
	Cluster *clusterv1.Cluster

	// ControlPlane is nil unless the Cluster has a KubeadmControlPlane.
	ControlPlane *controlplanev1.KubeadmControlPlane

	Machines     []*clusterv1.Machine
	MachinePools []clusterv1.MachinePool

	// Pools has the control plane first.
	Pools []*Pool

	// Strays are the Machines that belong to no pool.
	Strays []*clusterv1.Machine

	deployments []*clusterv1.MachineDeployment
	sets        []*clusterv1.MachineSet

	// Both are keyed by the Machine's name. Infrastructure machines are read for the control plane only.
	configs       map[string]*bootstrapv1.KubeadmConfig
	infraMachines map[string]*unstructured.Unstructured
}

// Observe reads the Cluster's objects.
func Observe(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) (*Snapshot, error) {
	var (
		deployments  clusterv1.MachineDeploymentList
		sets         clusterv1.MachineSetList
		machines     clusterv1.MachineList
		machinePools clusterv1.MachinePoolList
		configs      bootstrapv1.KubeadmConfigList
	)
	for _, list := range []client.ObjectList{&deployments, &sets, &machines, &machinePools, &configs} {
		err := c.List(ctx, list, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name})
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, errors.Wrapf(err, "listing the objects of Cluster %s", cluster.Name)
		}
	}

	s := &Snapshot{
		Cluster:      cluster,
		Machines:     pointers(machines.Items),
		MachinePools: machinePools.Items,
		deployments:  pointers(deployments.Items),
		sets:         pointers(sets.Items),
		configs:      configsByMachine(machines.Items, configs.Items),
	}
	if err := s.observeControlPlane(ctx, ReadOnce(c)); err != nil {
		return nil, err
	}
	s.groupIntoPools()
	return s, nil
}

// CountMachines reads only their metadata, which the manager has in its cache.
func CountMachines(ctx context.Context, cached client.Reader, cluster *clusterv1.Cluster) (int, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineList"))
	err := cached.List(ctx, list, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.UnsafeDisableDeepCopy)
	return len(list.Items), errors.Wrapf(err, "counting the Machines of Cluster %s", cluster.Name)
}

// Parts are one Cluster's objects, wherever they have come from.
type Parts struct {
	Cluster      *clusterv1.Cluster
	ControlPlane *controlplanev1.KubeadmControlPlane
	Deployments  []*clusterv1.MachineDeployment
	Sets         []*clusterv1.MachineSet
	Machines     []*clusterv1.Machine
	MachinePools []clusterv1.MachinePool
}

// Snapshot groups the objects by their owners' UIDs. It has no KubeadmConfigs and no infrastructure machines, so it
// serves for planning and not for a hand-back.
func (p Parts) Snapshot() *Snapshot {
	s := &Snapshot{Cluster: p.Cluster, ControlPlane: p.ControlPlane, Machines: p.Machines, MachinePools: p.MachinePools, deployments: p.Deployments, sets: p.Sets}
	s.groupIntoPools()
	return s
}

func (s *Snapshot) observeControlPlane(ctx context.Context, c client.Reader) error {
	ref := s.Cluster.Spec.ControlPlaneRef
	if !IsKubeadmControlPlane(ref) {
		return nil
	}
	kcp := &controlplanev1.KubeadmControlPlane{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: s.Cluster.Namespace, Name: ref.Name}, kcp); err != nil {
		return errors.Wrapf(client.IgnoreNotFound(err), "reading KubeadmControlPlane %s", ref.Name)
	}
	s.ControlPlane = kcp

	s.infraMachines = map[string]*unstructured.Unstructured{}
	for _, machine := range byController(s.Machines)[kcp.UID] {
		infra, err := external.GetObjectFromContractVersionedRef(ctx, c, machine.Spec.InfrastructureRef, machine.Namespace)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return errors.Wrapf(err, "reading the infrastructure of Machine %s", machine.Name)
		}
		s.infraMachines[machine.Name] = infra
	}
	return nil
}

// IsKubeadmControlPlane reports whether the reference is to the one kind of control plane that we can hand back.
func IsKubeadmControlPlane(ref clusterv1.ContractVersionedObjectReference) bool {
	return ref.APIGroup == controlplanev1.GroupVersion.Group && ref.Kind == "KubeadmControlPlane"
}

// PatchesDirectory returns the kubeadm patches directory with which the Machine was initialised or joined.
func (s *Snapshot) PatchesDirectory(machine string) string {
	config := s.configs[machine]
	if config == nil {
		return ""
	}
	// Only a config that joined was given a way to discover its cluster. KCP's in-place update turns the first
	// Machine's config into one that joins, without that.
	if discovery := config.Spec.JoinConfiguration.Discovery; discovery.BootstrapToken.IsDefined() || discovery.File.IsDefined() || !config.Spec.InitConfiguration.IsDefined() {
		return config.Spec.JoinConfiguration.Patches.Directory
	}
	return config.Spec.InitConfiguration.Patches.Directory
}

func configsByMachine(machines []clusterv1.Machine, configs []bootstrapv1.KubeadmConfig) map[string]*bootstrapv1.KubeadmConfig {
	byName := map[string]*bootstrapv1.KubeadmConfig{}
	for _, config := range pointers(configs) {
		byName[config.Name] = config
	}
	byMachine := map[string]*bootstrapv1.KubeadmConfig{}
	for _, machine := range pointers(machines) {
		if ref := machine.Spec.Bootstrap.ConfigRef; ref.Kind == "KubeadmConfig" && byName[ref.Name] != nil {
			byMachine[machine.Name] = byName[ref.Name]
		}
	}
	return byMachine
}

func pointers[T any](items []T) []*T {
	result := make([]*T, len(items))
	for i := range items {
		result[i] = &items[i]
	}
	return result
}

// Machine returns the Machine of that name, or nil.
func (s *Snapshot) Machine(name string) *clusterv1.Machine {
	for _, machine := range s.Machines {
		if machine.Name == name {
			return machine
		}
	}
	return nil
}

// ControlPlaneNodes returns the names of the control plane's Nodes. The Snapshot must have a ControlPlane.
func (s *Snapshot) ControlPlaneNodes() map[string]bool {
	nodes := map[string]bool{}
	for _, machine := range s.Pools[0].Machines {
		if machine.Status.NodeRef.IsDefined() {
			nodes[machine.Status.NodeRef.Name] = true
		}
	}
	return nodes
}
