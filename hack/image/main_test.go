package main

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
)

// newRelease returns a release whose binaries hold their own names.
func newRelease(t *testing.T) release {
	t.Helper()
	r := release{dir: t.TempDir(), version: "v0.1.0", reference: "registry.example/inplace:v0.1.0", architectures: []string{"amd64", "arm64"}}
	for _, name := range []string{"manager-linux-amd64", "manager-linux-arm64", "inplace-agent-linux-amd64", "inplace-agent-linux-arm64"} {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(r.dir, name), []byte(name), 0o600)).To(Succeed())
	}
	return r
}

func archiveOf(t *testing.T, r release) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image.tar")
	NewWithT(t).Expect(r.write(path)).To(Succeed())
	return path
}

// untar returns the content of each file by its name, following hard links.
func untar(g Gomega, stream io.ReadCloser) map[string]string {
	defer stream.Close()
	files := map[string]string{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		g.Expect(err).NotTo(HaveOccurred())
		content, err := io.ReadAll(archive)
		g.Expect(err).NotTo(HaveOccurred())
		files[header.Name] = string(content)
		if header.Typeflag == tar.TypeLink {
			files[header.Name] = files[header.Linkname]
		}
	}
}

func TestEachArchitectureHasItsManagerAndBothAgents(t *testing.T) {
	g, r, dir := NewWithT(t), newRelease(t), t.TempDir()
	archive, err := os.Open(archiveOf(t, r))
	g.Expect(err).NotTo(HaveOccurred())
	for name, content := range untar(g, archive) {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
	}
	root, err := layout.ImageIndexFromPath(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(validate.Index(root)).To(Succeed())
	named, err := root.IndexManifest()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(named.Manifests).To(ConsistOf(HaveField("Annotations", ContainElement(r.reference))))
	index, err := root.ImageIndex(named.Manifests[0].Digest)
	g.Expect(err).NotTo(HaveOccurred())
	platforms, err := index.IndexManifest()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(platforms.Manifests).To(HaveLen(2))

	for i, architecture := range r.architectures {
		g.Expect(platforms.Manifests[i].Platform.String()).To(Equal("linux/" + architecture))
		image, err := index.Image(platforms.Manifests[i].Digest)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(image.ConfigFile()).To(And(
			HaveField("Architecture", architecture),
			HaveField("Config.User", "65532:65532"),
			HaveField("Config.Entrypoint", []string{"/manager"})))
		g.Expect(untar(g, mutate.Extract(image))).To(Equal(map[string]string{
			"manager":                   "manager-linux-" + architecture,
			"inplace-agent":             "inplace-agent-linux-" + architecture,
			"inplace-agent-linux-amd64": "inplace-agent-linux-amd64",
			"inplace-agent-linux-arm64": "inplace-agent-linux-arm64",
		}))
	}
}

func TestTheSameBinariesGiveTheSameArchive(t *testing.T) {
	g, older := NewWithT(t), newRelease(t)
	g.Expect(os.Chtimes(filepath.Join(older.dir, "manager-linux-amd64"), time.Time{}, time.Now().Add(-time.Hour))).To(Succeed())
	first, err := os.ReadFile(archiveOf(t, older))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadFile(archiveOf(t, newRelease(t)))).To(Equal(first))
}

func TestBadInputWritesNothing(t *testing.T) {
	for complaint, spoil := range map[string]func(*release){
		"is not a registry, a repository and a tag": func(r *release) { r.reference = "registry.example/inplace" },
		"name the architectures":                    func(r *release) { r.architectures = nil },
		"there is no agent for s390x":               func(r *release) { r.architectures = []string{"s390x"} },
		"inplace-agent-linux-amd64":                 func(r *release) { r.dir = t.TempDir() },
	} {
		t.Run(complaint, func(t *testing.T) {
			g, r, path := NewWithT(t), newRelease(t), filepath.Join(t.TempDir(), "image.tar")
			spoil(&r)
			g.Expect(r.write(path)).To(MatchError(ContainSubstring(complaint)))
			g.Expect(path).NotTo(BeAnExistingFile())
		})
	}
}
