package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReleaseCatalog says which versions a Cluster may be upgraded to, and what belongs to each. It is chosen as an
// UpgradePolicy is. Whoever can write one decides which binaries the nodes accept.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","clusterctl.cluster.x-k8s.io/move="}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Valid",type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name="Stalled",type=string,JSONPath=`.status.conditions[?(@.type=="Stalled")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].message`,priority=1
type ReleaseCatalog struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec lists releases.
	// +required
	Spec ReleaseCatalogSpec `json:"spec"`

	// status is what the manager makes of the catalog.
	// +optional
	Status ReleaseCatalogStatus `json:"status,omitempty,omitzero"`
}

// ReleaseCatalogSpec lists releases.
type ReleaseCatalogSpec struct {
	// clusterSelector chooses Clusters by their labels. Without it, the catalog selects every Cluster.
	// +optional
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitempty,omitzero"`

	// releases are the versions that exist. Any other is refused.
	// +required
	// +listType=map
	// +listMapKey=version
	// +kubebuilder:validation:MaxItems=500
	Releases []Release `json:"releases"`

	// updates say which versions lead to which, and whether unasked.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Updates []UpdateRule `json:"updates,omitempty"`
}

// Release is one version.
type Release struct {
	// version is what a request asks for, what kubeadm is given and what Cluster API's objects declare.
	// +required
	Version FullVersion `json:"version"`

	Artifacts `json:",inline"`
	Software  `json:",inline"`

	// coreDNS is the image of the DNS add-on. Without it, kubeadm installs its own.
	// +optional
	CoreDNS *CoreDNS `json:"coreDNS,omitempty"`
}

// FullVersion is a version with its "v", such as v1.34.3 or v1.29.4-eks-1-29-4.
//
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:Pattern=`^v[1-9][0-9]*\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)([-+][-+.0-9A-Za-z]+)?$`
type FullVersion string

// Artifacts describes the binaries of a release.
type Artifacts struct {
	// artifactVersion is the version in the source's paths, if that differs.
	// +optional
	ArtifactVersion FullVersion `json:"artifactVersion,omitempty"`

	// reportedVersion is what the binaries say of themselves, if that differs.
	// +optional
	ReportedVersion FullVersion `json:"reportedVersion,omitempty"`

	// checksums pins SHA-256 sums by architecture and binary, as in amd64/kubelet. With any, the source's own
	// are not read, and a binary without one is refused.
	// +optional
	// +kubebuilder:validation:MaxProperties=6
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['amd64/kubeadm', 'amd64/kubelet', 'amd64/kubectl', 'arm64/kubeadm', 'arm64/kubelet', 'arm64/kubectl'])",message="a key is amd64 or arm64, a slash, and kubeadm, kubelet or kubectl"
	Checksums map[string]SHA256 `json:"checksums,omitempty"`
}

// SHA256 is a checksum in hexadecimal.
//
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{64}$`
type SHA256 string

// ReleaseCatalogList is a list of ReleaseCatalogs.
//
// +kubebuilder:object:root=true
type ReleaseCatalogList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ReleaseCatalog `json:"items"`
}
