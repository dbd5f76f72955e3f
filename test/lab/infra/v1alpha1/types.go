// Package v1alpha1 holds the kinds of the lab's infrastructure provider.
//
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// GroupVersion is the group and version of the lab's kinds.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers the lab's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&LabCluster{}, &LabClusterList{},
		&LabClusterTemplate{}, &LabClusterTemplateList{},
		&LabMachine{}, &LabMachineList{},
		&LabMachineTemplate{}, &LabMachineTemplateList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Initialization tells Cluster API that provisioning has finished.
type Initialization struct {
	// +optional
	Provisioned bool `json:"provisioned,omitempty"`
}

// LabCluster is what the nodes of one cluster share: above all, their control-plane endpoint.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name="Provisioned",type=boolean,JSONPath=".status.initialization.provisioned"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type LabCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec LabClusterSpec `json:"spec"`
	// +optional
	Status LabClusterStatus `json:"status,omitzero"`
}

// LabClusterSpec is filled in by the provider.
type LabClusterSpec struct {
	// +optional
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
}

// LabClusterStatus is what Cluster API's contract asks of an infrastructure cluster.
type LabClusterStatus struct {
	// +optional
	Initialization Initialization `json:"initialization,omitzero"`
}

// LabClusterList is a list of LabClusters.
//
// +kubebuilder:object:root=true
type LabClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LabCluster `json:"items"`
}

// LabClusterTemplate is what a ClusterClass makes LabClusters from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type LabClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LabClusterTemplateSpec `json:"spec"`
}

// LabClusterTemplateSpec holds the template.
type LabClusterTemplateSpec struct {
	Template LabClusterTemplateResource `json:"template"`
}

// LabClusterTemplateResource is the LabCluster to create.
type LabClusterTemplateResource struct {
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitzero"`
	Spec       LabClusterSpec       `json:"spec"`
}

// LabClusterTemplateList is a list of LabClusterTemplates.
//
// +kubebuilder:object:root=true
type LabClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LabClusterTemplate `json:"items"`
}

// LabMachine is one node, real or simulated.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=".status.nodeName"
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=".status.addresses[0].address"
// +kubebuilder:printcolumn:name="Provisioned",type=boolean,JSONPath=".status.initialization.provisioned"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type LabMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec LabMachineSpec `json:"spec"`
	// +optional
	Status LabMachineStatus `json:"status,omitzero"`
}

// LabMachineSpec is the node to boot.
type LabMachineSpec struct {
	// Image is the version of the binaries that the node boots with. The default is its Machine's.
	// +optional
	Image string `json:"image,omitempty"`

	// Size means nothing to the provider. It is a setting of a template that is not its image.
	// +optional
	Size string `json:"size,omitempty"`

	// ProviderID is filled in by the provider.
	// +optional
	ProviderID string `json:"providerID,omitempty"`
}

// LabMachineStatus is what Cluster API's contract asks of an infrastructure machine, and how its boot went.
type LabMachineStatus struct {
	// +optional
	Initialization Initialization `json:"initialization,omitzero"`
	// +optional
	Addresses []clusterv1.MachineAddress `json:"addresses,omitempty"`

	// NodeName is the name of the host and of its Node. It is set before the node boots.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// BootFailure says why the node did not come up. It is final: a node boots once.
	// +optional
	BootFailure string `json:"bootFailure,omitempty"`
}

// LabMachineList is a list of LabMachines.
//
// +kubebuilder:object:root=true
type LabMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LabMachine `json:"items"`
}

// LabMachineTemplate is what Cluster API clones LabMachines from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type LabMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LabMachineTemplateSpec `json:"spec"`
}

// LabMachineTemplateSpec holds the template.
type LabMachineTemplateSpec struct {
	Template LabMachineTemplateResource `json:"template"`
}

// LabMachineTemplateResource is the LabMachine to create.
type LabMachineTemplateResource struct {
	// +optional
	ObjectMeta clusterv1.ObjectMeta `json:"metadata,omitzero"`
	Spec       LabMachineSpec       `json:"spec"`
}

// LabMachineTemplateList is a list of LabMachineTemplates.
//
// +kubebuilder:object:root=true
type LabMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LabMachineTemplate `json:"items"`
}
