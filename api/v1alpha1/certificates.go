package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CertificatePolicy is how the certificates that kubeadm manages are kept.
type CertificatePolicy struct {
	// renewBefore is how long before its expiry a certificate is renewed. The default is 720h, which is 30 days.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms])+$') && duration(self) >= duration('24h') && duration(self) <= duration('7200h')",message="must be a duration from 24h to 7200h, such as 720h"
	RenewBefore *metav1.Duration `json:"renewBefore,omitempty"`

	// apiServerSANs are names that the API servers' certificates have, besides those that the KubeadmControlPlane
	// had already. One that is taken out of this list is taken out of the certificates.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	APIServerSANs []SAN `json:"apiServerSANs,omitempty"`
}

// Kubernetes 1.30 lacks CEL's isIP. These rules check only the shape of an IPv6 address, and the manager does the rest.

// SAN is a DNS name, which may begin with "*.", or an IP address.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule="self.matches(':|^[0-9.]+$') || self.matches('^([*][.])?([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])*[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",message="must be an IP address, or a DNS name in lower case"
// +kubebuilder:validation:XValidation:rule="!self.matches('^[0-9.]+$') || (self + '.').matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.]){4}$')",message="must be an IP address, or a DNS name in lower case"
// +kubebuilder:validation:XValidation:rule="!self.contains(':') || (self.matches('^([0-9a-fA-F]{0,4}:){2,8}([0-9a-fA-F]{0,4}|[0-9]+([.][0-9]+){3})$') && !self.matches(':::|::.*::'))",message="must be an IP address, or a DNS name in lower case"
type SAN string

// CertificateWork is what one control-plane node's certificates are to be like.
type CertificateWork struct {
	// renewBefore is how long each must still be valid.
	// +required
	RenewBefore metav1.Duration `json:"renewBefore"`

	// addSANs are names that the API server's certificate must have.
	// +optional
	// +listType=atomic
	AddSANs []string `json:"addSANs,omitempty"`

	// removeSANs are names that it must not have.
	// +optional
	// +listType=atomic
	RemoveSANs []string `json:"removeSANs,omitempty"`
}
