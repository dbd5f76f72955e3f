package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PinnedPolicy is what the ClusterUpgrade of the same name keeps of its UpgradePolicy from its start on. Deleting
// it makes that upgrade take up the policy as it is now. Only the manager writes it: it holds scripts that run as root.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.policy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PinnedPolicy struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec has copies of an UpgradePolicy's fields.
	// +required
	Spec PinnedPolicySpec `json:"spec"`
}

// PinnedPolicySpec has copies of an UpgradePolicy's fields.
type PinnedPolicySpec struct {
	// policy is the UpgradePolicy, as namespace/name.
	// +required
	Policy string `json:"policy"`

	// controlPlaneApproval is its controlPlane.approval.
	// +optional
	ControlPlaneApproval Approval `json:"controlPlaneApproval,omitempty"`

	// workers is its workers, of which the pace does not count.
	// +optional
	Workers WorkersPolicy `json:"workers,omitempty,omitzero"`

	// drain is its drain.
	// +optional
	Drain DrainPolicy `json:"drain,omitempty,omitzero"`

	// hooks are its hooks.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Hooks []Hook `json:"hooks,omitempty"`

	// certificates is its certificates.
	// +optional
	Certificates *CertificatePolicy `json:"certificates,omitempty"`
}

// PinnedPolicyList is a list of PinnedPolicies.
//
// +kubebuilder:object:root=true
type PinnedPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PinnedPolicy `json:"items"`
}
