package pretend

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

const (
	apiEndpoint = "cluster.invalid:6443"
	adminName   = "kubernetes-admin"

	// minStallTimeout keeps a busy test machine from passing for a stalled mirror.
	minStallTimeout = 2 * time.Second
)

type object = map[string]any

// network answers for the machine's own servers and its cluster. Only other requests, for a mirror, are really sent.
type network struct {
	process *process
	options host.HTTPOptions
}

func (n network) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := n.process.life.Err(); err != nil {
		return nil, err
	}
	m := n.process.machine
	if n.options.TLS == nil {
		// The environment's proxy is that of whoever runs the test, and none of the machine's.
		options := n.options
		options.UseProxy, options.StallTimeout = false, max(options.StallTimeout/m.options.Speed, minStallTimeout)
		return host.Local().HTTP(options).RoundTrip(request)
	}

	var user string
	if certificates := n.options.TLS.Certificates; len(certificates) > 0 {
		user = certificates[0].Leaf.Subject.CommonName
	}
	code, body, err := m.serve(request, user)
	if err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	recorder.WriteHeader(code)
	if err := json.NewEncoder(recorder).Encode(body); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (m *Machine) serve(request *http.Request, user string) (code int, body object, err error) {
	switch url := request.URL; {
	case url.Host == apiEndpoint:
		return m.serveAPI(request)
	case url.String() == "http://127.0.0.1:10248/healthz":
		return http.StatusOK, nil, m.probeKubelet()
	case url.String() == "https://127.0.0.1:10250/pods" && user != adminName:
		return http.StatusForbidden, nil, nil
	case url.String() == "https://127.0.0.1:10250/pods":
		return http.StatusOK, m.kubeletPods(), nil
	}
	for _, component := range m.status().Components {
		if request.URL.String() != "https://127.0.0.1:"+componentPorts[component.Name]+"/livez" {
			continue
		}
		if !component.Ready {
			return http.StatusInternalServerError, nil, nil
		}
		return http.StatusOK, nil, nil
	}
	return 0, nil, fmt.Errorf("dial tcp %s: connection refused", request.URL.Host)
}

func (m *Machine) serveAPI(request *http.Request) (code int, body object, err error) {
	if name, ok := strings.CutPrefix(request.URL.Path, "/api/v1/namespaces/kube-system/configmaps/"); ok {
		data, err := m.options.Cluster.ConfigMap(request.Context(), name)
		if data == nil {
			return http.StatusNotFound, nil, err
		}
		return http.StatusOK, object{"data": data}, nil
	}
	if request.URL.Path != "/api/v1/nodes/"+m.options.Name {
		return http.StatusNotFound, nil, nil
	}
	var reported Status
	m.locked(func() { reported = m.kubelet.reported })
	ready := object{"type": "Ready", "status": "True"}
	if !reported.Ready {
		ready = object{"type": "Ready", "status": "False", "message": "container runtime network not ready"}
	}
	return http.StatusOK, object{"status": object{"nodeInfo": object{"kubeletVersion": reported.KubeletVersion}, "conditions": []object{ready}}}, nil
}

// newKubeconfig returns a kubeconfig with a self-signed certificate, which the agent parses like a real one.
func newKubeconfig(user string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: user}, NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	encode := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return fmt.Appendf(nil, `current-context: default
contexts: [{name: default, context: {cluster: default, user: default}}]
clusters: [{name: default, cluster: {server: "https://%s", certificate-authority-data: %s}}]
users: [{name: default, user: {client-certificate-data: %[2]s, client-key-data: %s}}]
`, apiEndpoint, encode("CERTIFICATE", certificate), encode("EC PRIVATE KEY", keyDER)), nil
}
