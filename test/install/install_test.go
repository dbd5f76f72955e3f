// Package install holds the manifests to the API servers of older management clusters. Each version compiles their
// CEL with other libraries, and estimates its cost in another way.
package install

import (
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

func TestTheOldestManagementClusterTakesTheManifests(t *testing.T) {
	expectInstallable(t, "v1.30.3")
}

// policies has what the API server must answer to each spec, or "" if it must accept that.
var policies = map[string]string{
	"workers: {pools: [{selector: {}, maxUnavailable: 3}]}":    "",
	"workers: {pools: [{selector: {}, maxUnavailable: 100%}]}": "",
	"workers: {pools: [{selector: {}, maxUnavailable: 0}]}":    "from 1% to 100%",
	"workers: {pools: [{selector: {}, maxUnavailable: 101%}]}": "should match",
	"certificates: {apiServerSANs: [api.example, 192.0.2.7]}":  "",
	"certificates: {apiServerSANs: ['2001:db8::7']}":           "",
	"certificates: {apiServerSANs: ['64:ff9b::192.0.2.7']}":    "",
	"certificates: {apiServerSANs: ['api.example:6443']}":      "must be an IP address",
	"certificates: {apiServerSANs: ['2001::db8::7']}":          "must be an IP address",
	"certificates: {apiServerSANs: [192.0.2.256]}":             "must be an IP address",
}

func expectInstallable(t *testing.T, version string) {
	g := NewWithT(t)
	kubectl := startAPIServer(t, version)
	for _, args := range [][]string{
		{"create", "--kustomize", "../../config/default"},
		{"wait", "--for=condition=Established", "customresourcedefinitions", "--all"},
	} {
		output, err := kubectl(args...).CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", output)
	}

	for spec, refusal := range policies {
		create := kubectl("create", "--dry-run=server", "--filename", "-")
		create.Stdin = strings.NewReader("{apiVersion: inplace.cluster.x-k8s.io/v1alpha1, kind: UpgradePolicy, metadata: {name: edge}, spec: {" + spec + "}}")
		output, err := create.CombinedOutput()
		g.Expect(err == nil).To(Equal(refusal == ""), "%s: %s", spec, output)
		g.Expect(string(output)).To(ContainSubstring(refusal), spec)
	}
}

func startAPIServer(t *testing.T, version string) (kubectl func(args ...string) *exec.Cmd) {
	g := NewWithT(t)
	path := func(path string, err error) string {
		g.Expect(err).NotTo(HaveOccurred())
		return path
	}
	cache, err := artifacts.UserCache(log.New(os.Stderr, "", 0))
	g.Expect(err).NotTo(HaveOccurred())

	// An Environment would install into the user's own cluster if USE_EXISTING_CLUSTER were set.
	const patience = 3 * time.Minute
	plane := envtest.ControlPlane{
		Etcd:      &envtest.Etcd{Path: path(cache.Etcd(t.Context(), lab.EtcdVersion)), StartTimeout: patience, StopTimeout: patience},
		APIServer: &envtest.APIServer{Path: path(cache.Kubernetes(t.Context(), version, "kube-apiserver")), StartTimeout: patience, StopTimeout: patience},
	}
	g.Expect(plane.Start()).To(Succeed())
	t.Cleanup(func() { g.Expect(plane.Stop()).To(Succeed()) })

	admin, err := plane.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	content, err := admin.KubeConfig()
	g.Expect(err).NotTo(HaveOccurred())
	dir, binary := t.TempDir(), path(cache.Kubernetes(t.Context(), lab.NewVersion, "kubectl"))
	g.Expect(os.WriteFile(dir+"/kubeconfig", content, 0o600)).To(Succeed())
	return func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), binary, append([]string{"--kubeconfig", dir + "/kubeconfig", "--cache-dir", dir}, args...)...)
	}
}
