package job

// ProgramName names a program that the agent can install.
type ProgramName string

// The programs.
const (
	Containerd ProgramName = "containerd"
	Runc       ProgramName = "runc"
	Crictl     ProgramName = "crictl"
	CNIPlugins ProgramName = "cni-plugins"
)

// Program is one release of a program.
type Program struct {
	Name ProgramName `json:"name"`

	// Version has no "v".
	Version string `json:"version"`

	// Checksums are the SHA-256 sums of its downloads in hexadecimal, by architecture.
	Checksums map[string]string `json:"checksums"`
}
