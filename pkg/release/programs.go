package release

import (
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Programs returns those that a release lists, as a job has them.
func Programs(software inplacev1.Software) (programs []job.Program) {
	for _, listed := range []struct {
		name job.ProgramName
		*inplacev1.Program
	}{{job.Containerd, software.Containerd}, {job.Runc, software.Runc}, {job.Crictl, software.Crictl}, {job.CNIPlugins, software.CNIPlugins}} {
		if listed.Program == nil {
			continue
		}
		program := job.Program{Name: listed.name, Version: strings.TrimPrefix(listed.Version, "v"), Checksums: map[string]string{}}
		for architecture, checksum := range map[string]inplacev1.SHA256{"amd64": listed.Checksums.AMD64, "arm64": listed.Checksums.ARM64} {
			if checksum != "" {
				program.Checksums[architecture] = strings.ToLower(string(checksum))
			}
		}
		programs = append(programs, program)
	}
	return programs
}
