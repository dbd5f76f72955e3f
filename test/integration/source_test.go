package integration

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim"
)

func (c *cluster) listReleases(releases ...inplacev1.Release) {
	c.t.Helper()
	catalog := &inplacev1.ReleaseCatalog{ObjectMeta: c.meta("approved")}
	_, err := controllerutil.CreateOrUpdate(c.ctx, rig.Client, catalog, func() error {
		catalog.Spec.Releases = releases
		return nil
	})
	c.must(err)
}

func TestAnAirGappedSiteNeedsOnlyADirectoryAndACatalog(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	pinned := inplacev1.Release{Version: nextMinor, Artifacts: inplacev1.Artifacts{Checksums: map[string]inplacev1.SHA256{}}}
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		binary := sim.Binary(name, nextMinor)
		pinned.Checksums[runtime.GOARCH+"/"+name] = inplacev1.SHA256(fmt.Sprintf("%X", sha256.Sum256(binary)))
		for _, node := range c.nodes("") {
			c.must(c.Host(node).WriteFile(path.Join("/opt/release", nextMinor, "bin/linux", runtime.GOARCH, name), binary))
		}
	}

	// The lab's manager is allowed only the lab's own mirror.
	c.patch(c.Created.Policy, `{"spec": {"source": {"url": %q}}}`, rig.Mirror.URL+"-elsewhere")
	c.request("1.34")
	c.expectStalled("SourceNotAllowed", "UpgradePolicy/demo", "spec.source.url", "--allowed-sources")

	c.patch(c.Created.Policy, `{"spec": {"source": {"url": null, "directory": "/opt/release", "catalogName": "approved"}}}`)
	c.expectStalled("CatalogNotFound", "ReleaseCatalog/approved", "spec.source.catalogName")

	c.listReleases(inplacev1.Release{Version: nextPatch})
	c.expectStalled("VersionNotInCatalog", "ReleaseCatalog/approved", "v1.34")

	wrong := *pinned.DeepCopy()
	wrong.Checksums[runtime.GOARCH+"/kubelet"] = inplacev1.SHA256(strings.Repeat("0", 64))
	c.listReleases(inplacev1.Release{Version: "v1.34.0"}, wrong)
	c.expectStalled("ChecksumMismatch", "kubelet", "ReleaseCatalog")
	c.expectUntouched()

	reached, release := c.gate("cp1")
	c.listReleases(pinned)
	reached()
	c.listReleases(pinned, inplacev1.Release{Version: "v1.34.9"}) // Too late: the version is fixed.
	release()
	if upgrade := c.expectUpgraded(nextMinor); upgrade.Name != "demo-v1.34" || upgrade.Status.Version != nextMinor {
		t.Errorf("%s went to %s", upgrade.Name, upgrade.Status.Version)
	}
}

func TestAVendorsBuildIsAcceptedThoughItReportsAnotherVersion(t *testing.T) {
	t.Parallel()
	const build = nextPatch + "+vendor.7"
	c := newCluster(t, 1, 1)
	c.listReleases(inplacev1.Release{Version: nextPatch, Artifacts: inplacev1.Artifacts{ArtifactVersion: build, ReportedVersion: build}})
	c.request(nextPatch)
	c.expectSucceeded(nextPatch)

	c.must(c.CheckNoMarks(c.ctx))
	for _, node := range c.nodes("") {
		if declared, reported := c.machine(node).Spec.Version, c.node(node).Status.NodeInfo.KubeletVersion; declared != nextPatch || reported != build {
			t.Errorf("%s declares %s and reports %s", node, declared, reported)
		}
	}
	c.throughout(afterwards, c.nothingReplaced)
}

func TestAMirrorWithItsOwnCAAndCredentialsLeaksNoSecret(t *testing.T) {
	t.Parallel()
	const wrongPassword, password = "first-s3cret", "second-s3cret"
	c := newCluster(t, 1, 0)
	backend, err := url.Parse(rig.Mirror.URL)
	c.must(err)
	mirror := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			http.Error(w, "wrong password "+given, http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(backend).ServeHTTP(w, r)
	}))
	t.Cleanup(mirror.Close)

	secret := &corev1.Secret{ObjectMeta: c.meta("mirror"), StringData: map[string]string{"username": "site", "password": wrongPassword}}
	secret.Labels = map[string]string{inplacev1.CredentialsLabel: "true"}
	c.must(rig.Client.Create(c.ctx, secret))
	c.patch(c.Created.Policy, `{"spec": {"source": {"url": %q, "secretName": "mirror", "caBundle": %q}}}`,
		mirror.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw}))

	c.request(nextPatch)
	c.expectStalled("DownloadFailed", "401")
	written := c.everythingWritten()
	c.patch(secret, `{"stringData": {"password": %q}}`, password)
	c.expectUpgraded(nextPatch)
	if staged := c.Host("cp1").Staged(); len(staged) > 0 {
		t.Errorf("%v is still staged", staged)
	}

	written += c.everythingWritten()
	privateKey := strings.Split(string(c.Created.Secret.Data[corev1.SSHAuthPrivateKey]), "\n")[3]
	for _, secret := range []string{wrongPassword, password, base64.StdEncoding.EncodeToString([]byte("site:" + password)), privateKey} {
		if at := strings.Index(written, secret); at >= 0 {
			t.Errorf("a secret was written after %q", written[max(0, at-300):at])
		}
	}
}

// everythingWritten returns the manager's log, our objects and events, and cp1's command lines and state.
func (c *cluster) everythingWritten() string {
	log, err := os.ReadFile(rig.ManagerLog())
	c.must(err)
	texts := append(c.Host("cp1").Commands(), string(log))

	for _, list := range []client.ObjectList{&inplacev1.ClusterUpgradeList{}, &inplacev1.MachineUpgradeList{}, &eventsv1.EventList{}} {
		c.must(rig.Client.List(c.ctx, list, client.InNamespace(c.Namespace)))
		text, err := json.Marshal(list)
		c.must(err)
		texts = append(texts, string(text))
	}

	files, err := filepath.Glob(c.Host("cp1").Path("/var/lib/inplace-agent/jobs/*/*"))
	c.must(err)
	if len(files) == 0 {
		c.t.Fatal("the node has no journal to search")
	}
	for _, file := range files {
		// A retry may be replacing a file just now.
		if text, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
			c.must(err)
			texts = append(texts, string(text))
		}
	}
	return strings.Join(texts, "\n")
}

func TestAPolicyInTheManagersNamespaceServesAndIsKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, func(o *lab.Objects) {
		o.Cluster.Labels["tenant"] = o.Cluster.Namespace
		o.Policy.ObjectMeta = metav1.ObjectMeta{Namespace: lab.ManagerNamespace, Name: o.Cluster.Namespace}
		o.Policy.Spec.ClusterSelector.MatchLabels = map[string]string{"tenant": o.Cluster.Namespace}
	})
	reached, release := c.gate("cp1")
	c.request(nextPatch)
	reached()

	// At the start this one would have won, and stalled the upgrade.
	stronger := &inplacev1.UpgradePolicy{ObjectMeta: c.meta("late"), Spec: *c.Created.Policy.Spec.DeepCopy()}
	stronger.Spec.Access.SSH.SecretName = "missing"
	c.must(rig.Client.Create(c.ctx, stronger))
	release()
	c.expectUpgraded(nextPatch)

	c.request(nextMinor)
	c.expectStalled("SecretNotFound", "UpgradePolicy/late")
}

func TestAnUnknownArchitectureIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.must(c.Workload.Status().Patch(c.ctx, c.node("w1"), mergePatch(`{"status": {"nodeInfo": {"architecture": "riscv64"}}}`)))
	c.request(nextPatch)
	c.expectStalled("UnsupportedArchitecture", "Machine/"+c.machine("w1").Name, "status.nodeInfo.architecture", "riscv64")
	c.expectUntouched()
}
