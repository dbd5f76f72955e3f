package download

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

type arm struct{ host.Host }

func (arm) Architecture() string { return "arm64" }

// Nothing is fetched here.
func TestWithTheOfficialSourceProgramsComeFromTheirProjectsAndGetNoCredentials(t *testing.T) {
	g := NewWithT(t)
	source := job.Source{URL: officialSource + "/", Credentials: job.Credentials{Token: "secret", ProxyUsername: "proxy"}}
	for name, want := range map[job.ProgramName]string{
		job.Containerd: "containerd/containerd/releases/download/v1.2.3/containerd-1.2.3-linux-arm64.tar.gz",
		job.Runc:       "opencontainers/runc/releases/download/v1.2.3/runc.arm64",
		job.Crictl:     "kubernetes-sigs/cri-tools/releases/download/v1.2.3/crictl-v1.2.3-linux-arm64.tar.gz",
		job.CNIPlugins: "containernetworking/plugins/releases/download/v1.2.3/cni-plugins-linux-arm64-v1.2.3.tgz",
	} {
		release, file, err := OpenProgram(arm{host.Local()}, source, job.Program{Name: name, Version: "1.2.3", Checksums: map[string]string{"arm64": strings.Repeat("0", 64)}})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(release.Describe(file)).To(Equal("https://github.com/" + want))
		g.Expect(release.place.(*mirror).credentials).To(Equal(job.Credentials{ProxyUsername: "proxy"}))
	}
}
