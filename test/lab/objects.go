package lab

import (
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
)

// Transport is a way for the manager to reach nodes.
type Transport string

const (
	// SSH comes with a key in a Secret, and a policy that names it.
	SSH Transport = "ssh"
	// Pod needs neither, so the policy holds only the source. It needs real nodes.
	Pod Transport = "pod"
)

// ErrSimulatedPod is the answer to asking simulated nodes for the transport Pod.
var ErrSimulatedPod = errors.New("simulated nodes run no containers, so the transport pod needs real nodes, and those need root")

// ClusterSpec describes a cluster to create.
type ClusterSpec struct {
	// Namespace is created if it does not exist.
	Namespace string
	Name      string
	Version   string

	ControlPlanes int32
	// Workers is the size of the MachineDeployment, and may be zero.
	Workers int32

	// Transport is how the manager reaches the nodes. The default is SSH.
	Transport Transport

	// VirtualIP puts an address that one control-plane node holds in the balancer's place. It needs real nodes, and
	// Options.VirtualIP.
	VirtualIP bool

	// Edit may change the objects before they are created.
	Edit func(*Objects)
}

// Objects are what a cluster is created from. One that is set to nil is left out.
type Objects struct {
	Cluster           *clusterv1.Cluster                  // <name>
	LabCluster        *labv1.LabCluster                   // <name>
	MachineTemplate   *labv1.LabMachineTemplate           // <name>, for every pool
	ControlPlane      *controlplanev1.KubeadmControlPlane // <name>-cp
	ConfigTemplate    *bootstrapv1.KubeadmConfigTemplate  // <name>, for every worker pool
	MachineDeployment *clusterv1.MachineDeployment        // <name>-md-0
	Secret            *corev1.Secret                      // <name>-ssh
	Policy            *inplacev1.UpgradePolicy            // <name>

	// Class is set by UseClusterClass.
	Class          *clusterv1.ClusterClass // <name>
	classTemplates []client.Object

	// Others are created last.
	Others []client.Object
}

func (o *Objects) list() []client.Object {
	var all []client.Object
	all = appendIfSet(all, o.MachineTemplate)
	all = appendIfSet(all, o.ConfigTemplate)
	if o.Class != nil {
		all = append(append(all, o.classTemplates...), o.Class, o.Cluster)
	} else {
		all = appendIfSet(all, o.LabCluster)
		all = appendIfSet(all, o.ControlPlane)
		all = appendIfSet(all, o.Cluster)
		all = appendIfSet(all, o.MachineDeployment)
	}
	all = appendIfSet(all, o.Secret)
	all = appendIfSet(all, o.Policy)
	return append(all, o.Others...)
}

func appendIfSet[T interface {
	client.Object
	comparable
}](list []client.Object, object T) []client.Object {
	if object == *new(T) {
		return list
	}
	return append(list, object)
}

// ObjectsFor returns what CreateCluster would create, before any edit.
func (l *Lab) ObjectsFor(spec ClusterSpec) *Objects {
	meta := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: spec.Namespace, Name: spec.Name + suffix, Labels: clusterLabels(spec.Name)}
	}
	o := &Objects{
		LabCluster:      &labv1.LabCluster{ObjectMeta: meta("")},
		MachineTemplate: &labv1.LabMachineTemplate{ObjectMeta: meta("")},
		ConfigTemplate:  &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: meta("")},
		Secret: &corev1.Secret{
			ObjectMeta: meta("-ssh"),
			Type:       corev1.SecretTypeSSHAuth,
			Data:       map[string][]byte{corev1.SSHAuthPrivateKey: l.sshKey.privatePEM},
		},
	}
	o.Secret.Labels = map[string]string{inplacev1.CredentialsLabel: "true"}
	o.ConfigTemplate.Spec.Template.Spec.Format = bootstrapv1.CloudConfig

	o.ControlPlane = &controlplanev1.KubeadmControlPlane{
		ObjectMeta: meta("-cp"),
		Spec:       controlplanev1.KubeadmControlPlaneSpec{Version: spec.Version, Replicas: &spec.ControlPlanes},
	}
	o.ControlPlane.Spec.MachineTemplate.Spec.InfrastructureRef = referTo(o.MachineTemplate)
	l.nodes.configureControlPlane(o.ControlPlane)

	o.Cluster = &clusterv1.Cluster{
		ObjectMeta: meta(""),
		Spec: clusterv1.ClusterSpec{
			ClusterNetwork:    clusterv1.ClusterNetwork{Pods: clusterv1.NetworkRanges{CIDRBlocks: []string{node.PodNetwork}}},
			InfrastructureRef: referTo(o.LabCluster),
			ControlPlaneRef:   referTo(o.ControlPlane),
		},
	}
	o.MachineDeployment = &clusterv1.MachineDeployment{
		ObjectMeta: meta("-md-0"),
		Spec: clusterv1.MachineDeploymentSpec{
			ClusterName: spec.Name,
			Replicas:    &spec.Workers,
			Selector:    metav1.LabelSelector{MatchLabels: clusterLabels(spec.Name)},
			Template: clusterv1.MachineTemplateSpec{
				ObjectMeta: clusterv1.ObjectMeta{Labels: clusterLabels(spec.Name)},
				Spec:       workerSpec(spec.Name, spec.Version, o.ConfigTemplate, o.MachineTemplate),
			},
		},
	}
	o.MachineDeployment.Spec.Selector.MatchLabels[clusterv1.MachineDeploymentNameLabel] = o.MachineDeployment.Name
	o.MachineDeployment.Spec.Template.Labels[clusterv1.MachineDeploymentNameLabel] = o.MachineDeployment.Name

	o.Policy = &inplacev1.UpgradePolicy{
		ObjectMeta: meta(""),
		Spec: inplacev1.UpgradePolicySpec{
			ClusterSelector: metav1.LabelSelector{MatchLabels: clusterLabels(spec.Name)},
			Access:          inplacev1.Access{SSH: &inplacev1.SSHAccess{User: node.SSHUser, SecretName: inplacev1.SecretName(o.Secret.Name)}},
			Source:          inplacev1.Source{URL: l.Mirror.URL},
		},
	}
	if spec.Transport == Pod {
		o.Secret, o.Policy.Spec.Access = nil, inplacev1.Access{}
	}
	return o
}

func clusterLabels(cluster string) map[string]string {
	return map[string]string{clusterv1.ClusterNameLabel: cluster}
}

func workerSpec(cluster, version string, config, infrastructure client.Object) clusterv1.MachineSpec {
	return clusterv1.MachineSpec{
		ClusterName:       cluster,
		Version:           version,
		Bootstrap:         clusterv1.Bootstrap{ConfigRef: referTo(config)},
		InfrastructureRef: referTo(infrastructure),
	}
}

func referTo(object client.Object) clusterv1.ContractVersionedObjectReference {
	kind := groupVersionKind(object)
	return clusterv1.ContractVersionedObjectReference{APIGroup: kind.Group, Kind: kind.Kind, Name: object.GetName()}
}
