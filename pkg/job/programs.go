package job

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/pkg/errors"
)

var programVersionPattern = regexp.MustCompile(`^[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}([-+][-+.0-9A-Za-z]{1,64})?$`)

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

// Path is where a Source has the program's download, which is named as its project names it.
func (p Program) Path(architecture string) string {
	return fmt.Sprintf("%s/v%s/", p.Name, p.Version) + map[ProgramName]string{
		Containerd: fmt.Sprintf("containerd-%s-linux-%s.tar.gz", p.Version, architecture),
		Runc:       "runc." + architecture,
		Crictl:     fmt.Sprintf("crictl-v%s-linux-%s.tar.gz", p.Version, architecture),
		CNIPlugins: fmt.Sprintf("cni-plugins-linux-%s-v%s.tgz", architecture, p.Version),
	}[p.Name]
}

// Upstream is the URL below which the program's own project has the downloads of the release.
func (p Program) Upstream() string {
	return "https://github.com/" + map[ProgramName]string{
		Containerd: "containerd/containerd",
		Runc:       "opencontainers/runc",
		Crictl:     "kubernetes-sigs/cri-tools",
		CNIPlugins: "containernetworking/plugins",
	}[p.Name] + "/releases/download/v" + p.Version
}

// ValidatePrograms reports the first field that is malformed. The Path of a valid program is safe to use.
func ValidatePrograms(programs []Program) error {
	for i, p := range programs {
		switch {
		case !slices.Contains([]ProgramName{Containerd, Runc, Crictl, CNIPlugins}, p.Name):
			return errors.Errorf("programs[%d].name %q is not %s, %s, %s or %s", i, p.Name, Containerd, Runc, Crictl, CNIPlugins)
		case slices.ContainsFunc(programs[:i], func(other Program) bool { return other.Name == p.Name }):
			return errors.Errorf("programs lists %s twice", p.Name)
		case !programVersionPattern.MatchString(p.Version):
			return errors.Errorf("programs[%d].version %q is not a version such as 2.1.4", i, p.Version)
		}
		for _, architecture := range slices.Sorted(maps.Keys(p.Checksums)) {
			if !checksumPattern.MatchString(p.Checksums[architecture]) {
				return errors.Errorf("programs[%d].checksums[%q] is not a SHA-256 checksum", i, architecture)
			}
		}
	}
	return nil
}
