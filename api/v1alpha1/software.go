package v1alpha1

// Software is what a release has on its nodes besides Kubernetes. What it leaves out stays as it is.
type Software struct {
	// containerd is the container runtime, with its shims and ctr.
	// +optional
	Containerd *Program `json:"containerd,omitempty"`

	// runc is the program with which containerd runs a container.
	// +optional
	Runc *Program `json:"runc,omitempty"`

	// crictl is the runtime's command line.
	// +optional
	Crictl *Program `json:"crictl,omitempty"`

	// cniPlugins are the reference network plugins.
	// +optional
	CNIPlugins *Program `json:"cniPlugins,omitempty"`

	// os is the kernel and other packages.
	// +optional
	OS *OperatingSystem `json:"os,omitempty"`
}

// Program is one release of a program.
type Program struct {
	// version is the program's own, such as 2.1.4.
	// +required
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$`
	Version string `json:"version"`

	// checksums are those of its downloads. A node whose architecture has none is refused.
	// +required
	Checksums ArchitectureChecksums `json:"checksums"`
}

// ArchitectureChecksums has a checksum for each architecture.
//
// +kubebuilder:validation:MinProperties=1
type ArchitectureChecksums struct {
	// amd64 is for x86-64 nodes.
	// +optional
	AMD64 SHA256 `json:"amd64,omitempty"`
	// arm64 is for AArch64 nodes.
	// +optional
	ARM64 SHA256 `json:"arm64,omitempty"`
}
