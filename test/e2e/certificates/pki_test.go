//go:build e2e && e2efull

package certificates

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net"
	"path"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/gomega"
)

const (
	pki = "/etc/kubernetes/pki/"

	apiServer = pki + "apiserver.crt"
	etcdPeer  = pki + "etcd/peer.crt"
	admin     = "/etc/kubernetes/admin.conf"
	scheduler = "/etc/kubernetes/scheduler.conf"
	kubelet   = "/var/lib/kubelet/pki/kubelet-client-current.pem"
)

// leaves are what kubeadm renews on the node that has initialised the cluster.
var leaves = []string{
	apiServer, pki + "apiserver-kubelet-client.crt", pki + "apiserver-etcd-client.crt", pki + "front-proxy-client.crt",
	pki + "etcd/server.crt", etcdPeer, pki + "etcd/healthcheck-client.crt",
	admin, scheduler, "/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/super-admin.conf",
}

var (
	embedded = regexp.MustCompile(`client-certificate-data: (\S+)`)
	plain    = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n?`)
)

func (s *site) read(node, file string) string {
	s.t.Helper()
	content, err := s.ReadFile(s.ctx, node, file)
	s.must(err)
	return content
}

func (s *site) certificate(node, file string) *x509.Certificate {
	s.t.Helper()
	content := []byte(s.read(node, file))
	if match := embedded.FindSubmatch(content); match != nil {
		var err error
		content, err = base64.StdEncoding.DecodeString(string(match[1]))
		s.must(err)
	}
	block, _ := pem.Decode(plain.Find(content))
	s.Expect(block).NotTo(BeNil(), "%s on %s holds no certificate", file, node)
	certificate, err := x509.ParseCertificate(block.Bytes)
	s.must(err)
	return certificate
}

// age signs certificates anew with the node's authorities, as if they had been made a year before their end.
func (s *site) age(node string, left time.Duration, files ...string) {
	s.t.Helper()
	for _, file := range files {
		signer := pki + "ca"
		if strings.Contains(file, "etcd") {
			signer = pki + "etcd/ca"
		} else if strings.Contains(file, "front-proxy") {
			signer = pki + "front-proxy-ca"
		}
		authority, err := tls.X509KeyPair([]byte(s.read(node, signer+".crt")), []byte(s.read(node, signer+".key")))
		s.must(err)
		template := s.certificate(node, file)
		template.NotBefore, template.NotAfter = time.Now().Add(left-365*day), time.Now().Add(left)
		signed, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, template.PublicKey, authority.PrivateKey)
		s.must(err)

		block := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
		pattern, replacement := plain, string(block)
		if path.Ext(file) == ".conf" {
			pattern, replacement = embedded, "client-certificate-data: "+base64.StdEncoding.EncodeToString(block)
		}
		s.must(s.WriteFile(s.ctx, node, file, pattern.ReplaceAllLiteralString(s.read(node, file), replacement)))
	}
}

// handshake returns the certificate of a node's own API server, if that is valid for a name.
func (s *site) handshake(node, name string) (*x509.Certificate, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.WorkloadConfig.CAData)
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 30 * time.Second}, Config: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: name}}
	conn, err := dialer.DialContext(s.ctx, "tcp", net.JoinHostPort(s.machine(node).Status.Addresses[0].Address, "6443"))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

func (s *site) expectRenewed(node string, files ...string) {
	s.t.Helper()
	for _, file := range files {
		s.Expect(s.certificate(node, file).NotAfter).To(BeTemporally("~", time.Now().Add(365*day), day), "%s on %s", file, node)
	}
	served, err := s.handshake(node, "kubernetes")
	s.must(err)
	s.Expect(served.Equal(s.certificate(node, apiServer))).To(BeTrue(), "%s serves another certificate than it has", node)
	s.Eventually(func() time.Time { return s.machine(node).Status.CertificatesExpiryDate.Time }).Should(BeTemporally("==", served.NotAfter))
}
