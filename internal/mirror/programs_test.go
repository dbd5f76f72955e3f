package mirror

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestTheCatalogsProgramsAreCopiedToo(t *testing.T) {
	const runc = "runc/v1.3.0/runc.amd64"
	r := newRig(t)
	listed := &inplacev1.Program{Version: "v1.3.0", Checksums: inplacev1.ArchitectureChecksums{AMD64: inplacev1.SHA256(sum(runc))}}
	r.Catalog = &inplacev1.ReleaseCatalog{}
	r.Catalog.Spec.Releases = []inplacev1.Release{{Version: "v1.34.3", Software: inplacev1.Software{Runc: listed}}}
	r.Expect(r.mustRun().Releases[0].Files).To(ContainElement(HaveField("Path", runc)))
	r.Expect(os.ReadFile(r.path(runc))).To(Equal(content(runc)))

	r.requested()
	r.Architectures = []string{"arm64"}
	r.Expect(r.run()).Error().To(MatchError(ContainSubstring("runc has no checksum for arm64")))
	listed.Version = "../1.3.0"
	r.Expect(r.run()).Error().To(MatchError(ContainSubstring("is not a version")))
	r.Expect(r.requested()).To(BeEmpty())
}

// Nothing is fetched here.
func TestWithTheOfficialSourceProgramsComeFromTheirProjects(t *testing.T) {
	g := NewWithT(t)
	official, err := newSource("", nil)
	g.Expect(err).NotTo(HaveOccurred())
	from, err := official.holding(job.Program{Name: job.Runc, Version: "1.3.0"}, "runc/v1.3.0")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(from.describe("runc.amd64")).To(Equal("https://github.com/opencontainers/runc/releases/download/v1.3.0/runc.amd64"))
}
