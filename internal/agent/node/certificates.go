package node

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// clockSkew is how far an API server's clock may be behind the node's.
const clockSkew = 5 * time.Minute

// ClientCertificate returns when that of a kubeconfig ends, and which file holds it.
func (n Node) ClientCertificate(kubeconfig string) (end time.Time, file string, _ error) {
	c, err := n.loadKubeconfig(kubeconfig)
	if err != nil {
		return time.Time{}, "", err
	}
	return c.certificate.Leaf.NotAfter, cmp.Or(c.certificateFile, kubeconfig), nil
}

// ReissueAdmin returns a kubeconfig like admin.conf, for the same user and key, whose certificate lasts until end.
// It fails unless the node has the key of the cluster's authority.
func (n Node) ReissueAdmin(end time.Time) ([]byte, error) {
	admin, err := n.loadKubeconfig(AdminKubeconfig)
	if err != nil {
		return nil, err
	}
	authority, err := n.authority()
	if err != nil {
		return nil, err
	}
	old, signer := admin.certificate.Leaf, authority.PrivateKey.(crypto.Signer)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		RawSubject: old.RawSubject, KeyUsage: old.KeyUsage, ExtKeyUsage: old.ExtKeyUsage,
		NotBefore: n.Host.Now().Add(-clockSkew), NotAfter: end,
	}, authority.Leaf, old.PublicKey, signer)
	if err != nil {
		return nil, errors.Wrap(err, "failed to sign a certificate")
	}
	key, err := x509.MarshalPKCS8PrivateKey(admin.certificate.PrivateKey)
	if err != nil {
		return nil, err
	}

	var (
		parsed kubeconfig
		whole  map[string]any
	)
	if err := cmp.Or(n.ReadYAML(AdminKubeconfig, &parsed), n.ReadYAML(AdminKubeconfig, &whole)); err != nil {
		return nil, err
	}
	user := kubeconfigUser{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}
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
	key, err := host.ReadFile(n.Host, strings.TrimSuffix(file, ".crt")+".key")
	if err != nil {
		return tls.Certificate{}, err
	}
	authority, err := tls.X509KeyPair(certificate, key)
	if err == nil && n.Host.Now().After(authority.Leaf.NotAfter) {
		err = errors.New("it has expired too")
	}
	return authority, errors.Wrap(err, file)
}
