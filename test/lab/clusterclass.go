package lab

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// WorkerClass is the class of every MachineDeployment in the lab's ClusterClass.
const WorkerClass = "worker"

// UseClusterClass has the topology controller make the LabCluster, the control plane and the MachineDeployment,
// under their usual names. Call it first in an Edit.
func (o *Objects) UseClusterClass() {
	meta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: o.Cluster.Namespace, Name: o.Cluster.Name}
	}
	o.MachineTemplate.ObjectMeta, o.ConfigTemplate.ObjectMeta = meta(), meta()
	clusterTemplate := &labv1.LabClusterTemplate{ObjectMeta: meta()}
	controlPlaneTemplate := &controlplanev1.KubeadmControlPlaneTemplate{ObjectMeta: meta()}
	controlPlaneTemplate.Spec.Template.Spec.KubeadmConfigSpec = o.ControlPlane.Spec.KubeadmConfigSpec

	o.Class = &clusterv1.ClusterClass{ObjectMeta: meta()}
	class := &o.Class.Spec
	class.Infrastructure.TemplateRef = referToTemplate(clusterTemplate)
	class.Infrastructure.Naming.Template = "{{ .cluster.name }}"
	class.ControlPlane.TemplateRef = referToTemplate(controlPlaneTemplate)
	class.ControlPlane.MachineInfrastructure.TemplateRef = referToTemplate(o.MachineTemplate)
	class.ControlPlane.Naming.Template = "{{ .cluster.name }}-cp"
	workers := clusterv1.MachineDeploymentClass{Class: WorkerClass}
	workers.Bootstrap.TemplateRef = referToTemplate(o.ConfigTemplate)
	workers.Infrastructure.TemplateRef = referToTemplate(o.MachineTemplate)
	workers.Naming.Template = "{{ .cluster.name }}-{{ .machineDeployment.topologyName }}"
	class.Workers.MachineDeployments = []clusterv1.MachineDeploymentClass{workers}
	o.classTemplates = []client.Object{clusterTemplate, controlPlaneTemplate}

	o.Cluster.Spec = clusterv1.ClusterSpec{ClusterNetwork: o.Cluster.Spec.ClusterNetwork, Topology: clusterv1.Topology{
		ClassRef:     clusterv1.ClusterClassRef{Name: o.Class.Name},
		Version:      o.ControlPlane.Spec.Version,
		ControlPlane: clusterv1.ControlPlaneTopology{Replicas: o.ControlPlane.Spec.Replicas},
		Workers: clusterv1.WorkersTopology{MachineDeployments: []clusterv1.MachineDeploymentTopology{
			{Class: WorkerClass, Name: "md-0", Replicas: o.MachineDeployment.Spec.Replicas},
		}},
	}}
}

func referToTemplate(template client.Object) clusterv1.ClusterClassTemplateReference {
	kind := groupVersionKind(template)
	return clusterv1.ClusterClassTemplateReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: template.GetName()}
}
