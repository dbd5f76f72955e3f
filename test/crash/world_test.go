package crash

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const (
	// In this hop KCP drops a feature gate, so kubeadm's ConfigMap and the KubeadmConfigs have to be written too.
	oldVersion = "v1.35.2"
	newVersion = "v1.36.1"
	oldGate    = "ControlPlaneKubeletLocalMode"

	// demo names the Cluster, and every other object of which there is one.
	demo = "demo"
)

var (
	infrastructure = schema.GroupVersion{Group: clusterv1.GroupVersionInfrastructure.Group, Version: "v1"}

	scheme = func() *runtime.Scheme {
		s, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(clusterv1.AddToScheme, controlplanev1.AddToScheme, inplacev1.AddToScheme)
		must(kinds.AddToScheme(s))
		return s
	}()
	mapper = func() meta.RESTMapper {
		m := meta.NewDefaultRESTMapper([]schema.GroupVersion{infrastructure})
		m.Add(infrastructure.WithKind("MetalCluster"), meta.RESTScopeNamespace)
		return m
	}()
)

// world is all that outlives a manager.
type world struct {
	management, workload *store
	nodes                map[string]node

	// atOnce is how many workers may be upgraded at the same time, if more than one.
	atOnce int

	// skew is what the ClusterUpgrade controller's clock is off by.
	skew time.Duration

	// cached is the management cluster as Cluster API's controllers last saw it unpaused.
	cached *store

	// replaced are the Machines that Cluster API was at some moment free to replace, and would have.
	replaced []string

	// harm is whatever else was done that must never be.
	harm []string
}

// newWorld returns a settled cluster with the nodes cp1, cp2, ... and w1, w2, ..., whose Machines have their names.
func newWorld(controlPlanes, workers int32) *world {
	return newWorldAt(controlPlanes, workers, oldVersion, oldVersion)
}

func newWorldAt(controlPlanes, workers int32, controlPlaneAt, workersAt string) *world {
	kcp := &controlplanev1.KubeadmControlPlane{ObjectMeta: inCluster(demo), Spec: controlplanev1.KubeadmControlPlaneSpec{Version: controlPlaneAt, Replicas: &controlPlanes}}
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.Endpoints = []string{"https://etcd.invalid:2379"}
	cluster := &clusterv1.Cluster{ObjectMeta: inCluster(demo), Spec: clusterv1.ClusterSpec{
		ControlPlaneRef:   reference(controlplanev1.GroupVersion, "KubeadmControlPlane", demo),
		InfrastructureRef: reference(infrastructure, "MetalCluster", demo),
	}}
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	secret := &corev1.Secret{ObjectMeta: inCluster(demo), Data: map[string][]byte{corev1.BasicAuthPasswordKey: []byte("sesame")}}
	secret.Labels[inplacev1.CredentialsLabel] = "true"

	w := &world{
		management: newStore(cluster, kcp, secret,
			&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: infrastructure.String(), Kind: "MetalCluster"}, ObjectMeta: inCluster(demo)},
			&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: "CustomResourceDefinition"}, ObjectMeta: metav1.ObjectMeta{
				Name: "metalmachines." + infrastructure.Group, Labels: map[string]string{clusterv1.GroupVersion.String(): infrastructure.Version},
			}},
			&inplacev1.ReleaseCatalog{ObjectMeta: inCluster(demo), Spec: inplacev1.ReleaseCatalogSpec{
				Releases: []inplacev1.Release{{Version: oldVersion}, {Version: newVersion}},
			}},
			&inplacev1.UpgradePolicy{ObjectMeta: inCluster(demo), Spec: inplacev1.UpgradePolicySpec{
				Access: inplacev1.Access{SSH: &inplacev1.SSHAccess{User: "ops", SecretName: demo}},
			}},
		),
		workload: newStore(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
			Data:       map[string]string{"ClusterConfiguration": fmt.Sprintf("featureGates:\n  %s: true\nkubernetesVersion: %s\n", oldGate, controlPlaneAt)},
		}),
		nodes: map[string]node{},
	}
	set := w.addPool(demo, workers, workersAt)

	for i := range controlPlanes {
		machine := newMachine(fmt.Sprint("cp", i+1), kcp, controlPlaneAt)
		machine.Labels[clusterv1.MachineControlPlaneLabel] = ""
		machine.Spec.Bootstrap.ConfigRef = reference(bootstrapv1.GroupVersion, "KubeadmConfig", machine.Name)
		w.management.add(value(desiredstate.ComputeDesiredKubeadmConfig(kcp, cluster, i > 0, machine.Name, nil)))
		w.join(machine)
	}
	for i := range workers {
		w.join(newMachine(fmt.Sprint("w", i+1), set, workersAt))
	}
	w.runClusterAPI()
	return w
}

// addPool adds a MachineDeployment, labelled with its name, and returns its MachineSet of the same name.
func (w *world) addPool(name string, replicas int32, version string) *clusterv1.MachineSet {
	template := clusterv1.MachineTemplateSpec{Spec: clusterv1.MachineSpec{ClusterName: demo, Version: version}}
	deployment := &clusterv1.MachineDeployment{ObjectMeta: inCluster(name), Spec: clusterv1.MachineDeploymentSpec{Replicas: &replicas, Template: template}}
	deployment.Labels["pool"] = name
	w.management.add(deployment)
	set := &clusterv1.MachineSet{ObjectMeta: inCluster(name), Spec: clusterv1.MachineSetSpec{Replicas: &replicas, Template: template}}
	set.OwnerReferences = ownedBy(deployment)
	w.management.add(set)
	return set
}

// poolOf returns the Machine's pool as Kind/name.
func poolOf(machine *clusterv1.Machine) string {
	owner := machine.OwnerReferences[0]
	return strings.Replace(owner.Kind, "MachineSet", "MachineDeployment", 1) + "/" + owner.Name
}

func newMachine(name string, owner client.Object, version string) *clusterv1.Machine {
	machine := &clusterv1.Machine{
		ObjectMeta: inCluster(name),
		Spec: clusterv1.MachineSpec{
			ClusterName: demo, Version: version, ProviderID: "metal://" + name, InfrastructureRef: reference(infrastructure, "MetalMachine", name),
		},
		Status: clusterv1.MachineStatus{
			Initialization: clusterv1.MachineInitializationStatus{InfrastructureProvisioned: new(true)},
			NodeRef:        clusterv1.MachineNodeReference{Name: name},
			Addresses:      clusterv1.MachineAddresses{{Type: clusterv1.MachineHostName, Address: name}},
		},
	}
	machine.OwnerReferences = ownedBy(owner)
	return machine
}

func inCluster(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: demo}}
}

func reference(group schema.GroupVersion, kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: group.Group, Kind: kind, Name: name}
}

func ownedBy(owner client.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, schema.GroupVersionKind{Kind: kindOf(owner)})}
}

func (w *world) clone() *world {
	return &world{
		management: w.management.clone(), workload: w.workload.clone(), nodes: maps.Clone(w.nodes), cached: w.cached,
		atOnce: w.atOnce, skew: w.skew, replaced: slices.Clone(w.replaced), harm: slices.Clone(w.harm),
	}
}

func (w *world) forbid(happened bool, format string, args ...any) {
	if happened {
		w.harm = append(w.harm, fmt.Sprintf(format, args...))
	}
}

func (w *world) cluster() *clusterv1.Cluster { return named[*clusterv1.Cluster](w.management, demo) }

func (w *world) controlPlane() *controlplanev1.KubeadmControlPlane {
	return named[*controlplanev1.KubeadmControlPlane](w.management, demo)
}

func (w *world) deployment() *clusterv1.MachineDeployment {
	return named[*clusterv1.MachineDeployment](w.management, demo)
}

func (w *world) editPolicy(change func(*inplacev1.UpgradePolicySpec)) {
	edit(w.management, named[*inplacev1.UpgradePolicy](w.management, demo), func(p *inplacev1.UpgradePolicy) { change(&p.Spec) })
}

// Now and Since make the world the ClusterUpgrade controller's clock.
func (w *world) Now() time.Time                  { return time.Now().Add(w.skew) }
func (w *world) Since(t time.Time) time.Duration { return w.Now().Sub(t) }

// upgrade returns the ClusterUpgrade, or an empty one.
func (w *world) upgrade() *inplacev1.ClusterUpgrade {
	return append(all[*inplacev1.ClusterUpgrade](w.management), &inplacev1.ClusterUpgrade{})[0]
}

// machineUpgrade returns the node's MachineUpgrade, or an empty one.
func (w *world) machineUpgrade(node string) *inplacev1.MachineUpgrade {
	for _, upgrade := range all[*inplacev1.MachineUpgrade](w.management) {
		if upgrade.Spec.NodeName == node {
			return upgrade
		}
	}
	return &inplacev1.MachineUpgrade{}
}

// annotate sets the annotations of the infrastructure cluster, as a user does to request an upgrade or to cancel it.
func (w *world) annotate(annotations map[string]string) {
	edit(w.management, w.management.list("MetalCluster")[0], func(object client.Object) { object.SetAnnotations(annotations) })
}
