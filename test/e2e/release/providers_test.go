//go:build e2e && e2efull

package release

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/hack/oci"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

// mirroredImages is where clusterctl's image override points. The node has the images under this name alone, so
// the agent's pod starts only if the manager follows the override.
const mirroredImages = artifacts.Registry + "/mirrored"

// capiProviders are Cluster API's own, with the directories and image names of its source.
var capiProviders = []struct {
	name, kind, label, dir, image string
	manager                       lab.CAPIManager
}{
	{"cluster-api", "CoreProvider", "cluster-api", "core", "cluster-api-controller:main", lab.CoreManager},
	{"kubeadm", "BootstrapProvider", "bootstrap-kubeadm", "bootstrap/kubeadm", "kubeadm-bootstrap-controller:main", lab.BootstrapManager},
	{"kubeadm", "ControlPlaneProvider", "control-plane-kubeadm", "controlplane/kubeadm", "kubeadm-control-plane-controller:main", lab.KCPManager},
}

func capiVersion(t *testing.T) string {
	t.Helper()
	source, err := os.Readlink(theSupplies.path("cluster-api"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	_, version, _ := strings.Cut(filepath.Base(source), "@")
	return version
}

// publishProviders gives clusterctl a local repository of each provider, and the node their images.
func (s *site) publishProviders(t *testing.T) {
	t.Helper()
	g := NewWithT(t)
	config := fmt.Sprintf("images: {all: {repository: %s}}\nproviders:\n", mirroredImages)
	list := func(name, kind, components string) {
		config += fmt.Sprintf("- {name: %s, type: %s, url: %q}\n", name, kind, components)
	}

	for _, p := range capiProviders {
		dir := filepath.Join(s.home, p.label, capiVersion(t))
		g.Expect(os.MkdirAll(dir, 0o700)).To(Succeed())
		g.Expect(os.Symlink(theSupplies.path("cluster-api/metadata.yaml"), filepath.Join(dir, "metadata.yaml"))).To(Succeed())
		// Cluster API's own release build changes the pull policy likewise.
		components := s.kubectl(t, "kustomize", theSupplies.path("cluster-api", p.dir, "config/default"))
		components = strings.ReplaceAll(components, "imagePullPolicy: Always", "imagePullPolicy: IfNotPresent")
		g.Expect(os.WriteFile(filepath.Join(dir, "components.yaml"), []byte(components), 0o600)).To(Succeed())
		list(p.name, p.kind, filepath.Join(dir, "components.yaml"))

		archive := filepath.Join(t.TempDir(), "image.tar")
		g.Expect(oci.WriteArchive(archive, mirroredImages+"/"+p.image, oci.Image{
			Architecture: runtime.GOARCH, Entrypoint: "manager", Programs: map[string]string{"manager": theLab.Dir.Binary(string(p.manager))},
		})).To(Succeed())
		s.importImage(t, archive)
	}

	for _, version := range []string{firstRelease, secondRelease} {
		g.Expect(os.CopyFS(s.home, os.DirFS(theSupplies.path(version, "repository")))).To(Succeed())
		s.importImage(t, theSupplies.path(version, "image.oci.tar"))
		output(t, s.images(t, "tag", releasedImage+":"+version, mirroredImages+"/cluster-api-inplace:"+version))
		output(t, s.images(t, "remove", releasedImage+":"+version))
	}
	list("inplace", "RuntimeExtensionProvider", filepath.Join(s.home, "runtime-extension-inplace/latest/runtime-extension-components.yaml"))
	g.Expect(os.WriteFile(filepath.Join(s.home, "clusterctl.yaml"), []byte(config), 0o600)).To(Succeed())
}

func (s *site) images(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	return s.onNode(t, append([]string{"ctr", "--namespace", "k8s.io", "images"}, args...)...)
}

func (s *site) importImage(t *testing.T, path string) {
	t.Helper()
	archive, err := os.Open(path)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	defer archive.Close()
	cmd := s.images(t, "import", "-")
	cmd.Stdin = archive
	output(t, cmd)
}

// clusterctl runs the real one, against the site unless args name another kubeconfig.
func (s *site) clusterctl(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(within(t, 10*time.Minute), theSupplies.path("clusterctl"), append(args, "--config", filepath.Join(s.home, "clusterctl.yaml"))...)
	cmd.Env = []string{"HOME=" + s.home, "KUBECONFIG=" + s.kubeconfig, "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off"}
	out, err := cmd.CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), "clusterctl %s\n%s", strings.Join(args, " "), out)
}

func (s *site) awaitProviders(t *testing.T) {
	t.Helper()
	s.kubectl(t, "wait", "deployments", "-A", "-l", clusterv1.ProviderNameLabel, "--for=condition=Available", "--timeout=10m")
}
