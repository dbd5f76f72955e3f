package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UpgradePolicy says how the Clusters of its namespace are upgraded.
// Whoever can write one has root on those Clusters' nodes, since it chooses the binaries that they run.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:printcolumn:name="SSH user",type=string,JSONPath=`.spec.access.ssh.user`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.source.url`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type UpgradePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec UpgradePolicySpec `json:"spec,omitempty,omitzero"`
}

// UpgradePolicySpec is how to upgrade.
type UpgradePolicySpec struct {
	// clusterSelector chooses Clusters by their labels. Without it, the policy selects every Cluster of its namespace.
	// +optional
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitempty,omitzero"`

	// access is how nodes are reached.
	// +optional
	Access Access `json:"access,omitempty,omitzero"`

	// source is where nodes download binaries from.
	// +optional
	Source Source `json:"source,omitempty,omitzero"`
}

// Access is how nodes are reached.
type Access struct {
	// ssh reaches each node at the address in its Machine's status, on port 22.
	// +optional
	SSH *SSHAccess `json:"ssh,omitempty"`
}

// SSHAccess is a login that is root, or may use sudo without a password.
type SSHAccess struct {
	// user is the user to log in as.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	User string `json:"user"`

	// secretName names a Secret in the Cluster's namespace that holds a private key as ssh-privatekey and has
	// the label inplace.cluster.x-k8s.io/credentials=true.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName"`

	// hostKeys lists the keys that nodes must show. With it, a node that is not listed is not contacted.
	// Without it, each Machine's key is pinned at first contact.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	HostKeys []HostKey `json:"hostKeys,omitempty"`
}

// HostKey is a public key of one node's SSH server.
type HostKey struct {
	// address is the node's address, as its Machine's status gives it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Address string `json:"address"`

	// publicKey is the content of a file such as /etc/ssh/ssh_host_ed25519_key.pub.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	PublicKey string `json:"publicKey"`
}

// Source is where nodes download binaries from.
type Source struct {
	// url is the base of <version>/bin/linux/<arch>/<name> and of <name>.sha256 beside it.
	// The default is https://dl.k8s.io/release.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#[:space:]]+(/[^?#[:space:]]*)?$')",message="must be an http or https URL without credentials, query or fragment"
	URL string `json:"url,omitempty"`
}

// UpgradePolicyList is a list of UpgradePolicies.
//
// +kubebuilder:object:root=true
type UpgradePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []UpgradePolicy `json:"items"`
}
