package integration

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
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
