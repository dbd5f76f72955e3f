package node

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"path"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// clockSkew is how far an API server's clock may be behind the node's.
const clockSkew = 5 * time.Minute

// ReissueAdmin returns a kubeconfig like admin.conf, for the same user and key, whose certificate lasts until end.
// It fails unless the node has the key of the cluster's authority.
func (n Node) ReissueAdmin(end time.Time) ([]byte, error) { return n.reissue(AdminKubeconfig, end) }

// ReissueKubelet does the same for the kubelet, and returns the file that holds its certificate with the new content.
// That is mostly a link which the kubelet moves on when it rotates, and it stops doing so if it finds a file there.
func (n Node) ReissueKubelet(end time.Time) (file string, content []byte, _ error) {
	kubelet, err := n.loadKubeconfig(KubeletKubeconfig)
	if err != nil {
		return "", nil, err
	}
	if file = kubelet.certificateFile; file == "" {
		content, err = n.reissue(KubeletKubeconfig, end)
		return KubeletKubeconfig, content, err
	}
	if !path.IsAbs(file) {
		file = path.Join(path.Dir(KubeletKubeconfig), file)
	}
	old, err := host.ReadFile(n.Host, file)
	if err != nil {
		return "", nil, err
	}
	content, err = n.prolong(kubelet.certificate.Leaf, end)
	for block, rest := pem.Decode(old); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			content = append(content, pem.EncodeToMemory(block)...)
		}
	}
	return file, content, err
}

func (n Node) prolong(old *x509.Certificate, end time.Time) ([]byte, error) {
	return n.sign(likeness(old, n.Host.Now().Add(-clockSkew), end), old.PublicKey)
}

// likeness is a template for the same subject and uses, without SANs.
func likeness(old *x509.Certificate, start, end time.Time) *x509.Certificate {
	return &x509.Certificate{
		RawSubject: old.RawSubject, KeyUsage: old.KeyUsage, ExtKeyUsage: old.ExtKeyUsage, BasicConstraintsValid: old.BasicConstraintsValid,
		NotBefore: start, NotAfter: end,
	}
}

// sign returns a certificate of the cluster's authority, as PEM.
func (n Node) sign(template *x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	authority, err := n.authority()
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key, authority.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), errors.Wrap(err, "failed to sign a certificate")
}

func (n Node) reissue(file string, end time.Time) ([]byte, error) {
	old, err := n.loadKubeconfig(file)
	if err != nil {
		return nil, err
	}
	certificate, err := n.prolong(old.certificate.Leaf, end)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(old.certificate.PrivateKey)
	if err != nil {
		return nil, err
	}

	var (
		parsed kubeconfig
		whole  map[string]any
	)
	if err := cmp.Or(n.ReadYAML(file, &parsed), n.ReadYAML(file, &whole)); err != nil {
		return nil, err
	}
	user := kubeconfigUser{Certificate: certificate, Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})}
	users, _ := whole["users"].([]any)
	for _, named := range parsed.Contexts {
		for _, entry := range users {
			if entry, ok := entry.(map[string]any); ok && named.Name == parsed.CurrentContext && entry["name"] == named.Context.User {
				entry["user"] = user
			}
		}
	}
	return yaml.Marshal(whole)
}

func (n Node) authority() (tls.Certificate, error) {
	_, file, err := n.Credentials()
	if err != nil {
		return tls.Certificate{}, err
	}
	certificate, err := host.ReadFile(n.Host, file)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := host.ReadFile(n.Host, keyOf(file))
	if err != nil {
		return tls.Certificate{}, err
	}
	authority, err := tls.X509KeyPair(certificate, key)
	if err == nil && n.Host.Now().After(authority.Leaf.NotAfter) {
		err = errors.New("it has expired too")
	}
	return authority, errors.Wrap(err, file)
}
