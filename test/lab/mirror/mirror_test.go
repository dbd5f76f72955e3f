package mirror

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

type text struct{ *strings.Reader }

func (text) Close() error { return nil }

func TestFaultsLastUntilUndone(t *testing.T) {
	g := NewWithT(t)
	m, err := Start("127.0.0.1", func(version, name string) (io.ReadSeekCloser, error) {
		return text{strings.NewReader(name + version)}, nil
	})
	g.Expect(err).NotTo(HaveOccurred())
	defer m.Close()
	get := func(version, file string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		m.server.Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, m.URL+"/"+version+"/bin/linux/"+runtime.GOARCH+"/"+file, nil))
		return response
	}
	intact, checksum := HaveHTTPBody("kubeletv1"), HaveHTTPBody(fmt.Sprintf("%x", sha256.Sum256([]byte("kubeletv1"))))

	publish := m.Withhold("v1")
	g.Expect(get("v1", "kubelet")).To(HaveHTTPStatus(http.StatusNotFound))
	g.Expect(get("v1", "kubelet.sha256")).To(HaveHTTPStatus(http.StatusNotFound))
	g.Expect(get("v2", "kubelet")).To(HaveHTTPStatus(http.StatusOK))
	publish()

	repair := m.Corrupt("v1", "kubelet")
	g.Expect(get("v1", "kubelet")).To(And(HaveHTTPStatus(http.StatusOK), HaveHTTPBody(Not(BeEquivalentTo("kubeletv1")))))
	g.Expect(get("v1", "kubelet.sha256")).To(checksum)
	repair()
	g.Expect(get("v1", "kubelet")).To(intact)
}
