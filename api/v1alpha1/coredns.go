package v1alpha1

// CoreDNS is the image of the cluster's DNS add-on, in kubeadm's terms.
type CoreDNS struct {
	// imageRepository is where the image "coredns" is, such as mirror.example/dns. The default is the cluster's own.
	// +optional
	// +kubebuilder:validation:MaxLength=240
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?(:[0-9]+)?(/[a-z0-9]([-._a-z0-9]*[a-z0-9])?)*$`
	ImageRepository string `json:"imageRepository,omitempty"`

	// imageTag begins with CoreDNS's version, as v1.12.1 and v1.12.1-vendor.2 do.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^v?[0-9]+\.[0-9]+\.[0-9]+([-_][-._0-9A-Za-z]+)?$`
	ImageTag string `json:"imageTag"`
}

// What the manager notes of the add-ons.
const (
	// CoreDNSAnnotation, on a KubeadmControlPlane, says in JSON which image a catalog has pinned in its
	// clusterConfiguration.dns, and which repository that had before.
	CoreDNSAnnotation = "inplace.cluster.x-k8s.io/coredns"

	// StartedAddOnsAnnotation, on a ClusterUpgrade, names the add-ons that had a Ready pod when changes began, with
	// commas. The upgrade waits for the pods of no others.
	StartedAddOnsAnnotation = "inplace.cluster.x-k8s.io/started-add-ons"
)
