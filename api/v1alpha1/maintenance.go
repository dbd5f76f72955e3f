package v1alpha1

// Maintenance is what a node is to have besides its Kubernetes version.
type Maintenance struct {
	Software `json:",inline"`

	// certificates is for a control-plane node.
	// +optional
	Certificates *CertificateWork `json:"certificates,omitempty"`
}

// Chore is one change that maintenance makes on a node.
type Chore struct {
	// name is that of a program, a package or a certificate, or it is "reboot".
	// +required
	Name string `json:"name"`
	// from is how it is: a version or an expiry date. It is empty for what is missing.
	// +optional
	From string `json:"from,omitempty"`
	// to is how it will be.
	// +optional
	To string `json:"to,omitempty"`
	// disruptive is true if the node's pods may suffer, so that it is drained first.
	// +optional
	Disruptive bool `json:"disruptive,omitempty"`
}

// Scope limits what a ClusterUpgrade does.
//
// +kubebuilder:validation:Enum=Certificates;Software
type Scope string

const (
	// ScopeCertificates renews the control plane's certificates and changes their names.
	ScopeCertificates Scope = "Certificates"
	// ScopeSoftware brings nodes to the software that the catalog lists for the version.
	ScopeSoftware Scope = "Software"
)
