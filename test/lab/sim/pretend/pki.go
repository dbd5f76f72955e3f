package pretend

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"
)

const (
	pkiDir            = "/etc/kubernetes/pki/"
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	year              = 365 * 24 * time.Hour
)

// credential is a certificate with its key: a kubeconfig, or the two files that begin with its path.
type credential struct {
	name, path, subject string
	// authority is the path of its signer, and empty for one that signs itself.
	authority string
	// reader is the component that loads it as it starts.
	reader string
}

// credentials have each authority before what it signs.
var credentials = []credential{
	{"ca", pkiDir + "ca", "kubernetes", "", ""},
	{"apiserver", pkiDir + "apiserver", "kube-apiserver", pkiDir + "ca", "kube-apiserver"},
	{"apiserver-kubelet-client", pkiDir + "apiserver-kubelet-client", "kube-apiserver-kubelet-client", pkiDir + "ca", "kube-apiserver"},
	{"admin.conf", adminKubeconfig, adminName, pkiDir + "ca", ""},
	{"controller-manager.conf", "/etc/kubernetes/controller-manager.conf", "system:kube-controller-manager", pkiDir + "ca", "kube-controller-manager"},
	{"scheduler.conf", "/etc/kubernetes/scheduler.conf", "system:kube-scheduler", pkiDir + "ca", "kube-scheduler"},
	{"front-proxy-ca", pkiDir + "front-proxy-ca", "front-proxy-ca", "", ""},
	{"front-proxy-client", pkiDir + "front-proxy-client", "front-proxy-client", pkiDir + "front-proxy-ca", "kube-apiserver"},
	{"etcd-ca", pkiDir + "etcd/ca", "etcd-ca", "", ""},
	{"etcd-server", pkiDir + "etcd/server", "etcd", pkiDir + "etcd/ca", "etcd"},
	{"etcd-peer", pkiDir + "etcd/peer", "etcd", pkiDir + "etcd/ca", "etcd"},
	{"etcd-healthcheck-client", pkiDir + "etcd/healthcheck-client", "kube-etcd-healthcheck-client", pkiDir + "etcd/ca", ""},
	{"apiserver-etcd-client", etcdClientPair, "kube-apiserver-etcd-client", pkiDir + "etcd/ca", "kube-apiserver"},
}

func (c credential) isKubeconfig() bool { return strings.HasSuffix(c.path, ".conf") }

func (m *Machine) has(c credential) bool {
	file := c.path
	if !c.isKubeconfig() {
		file += ".crt"
	}
	_, err := os.Stat(m.Path(file))
	return err == nil
}

func (m *Machine) credential(name string) (credential, error) {
	if name == "kubelet.conf" {
		return credential{name: name, path: kubeletKubeconfig, subject: "system:node:" + m.options.Name, authority: pkiDir + "ca"}, nil
	}
	if i := slices.IndexFunc(credentials, func(c credential) bool { return c.name == name }); i >= 0 {
		return credentials[i], nil
	}
	return credential{}, errors.Errorf("%s is not a valid certificate for this cluster", name)
}

// writePKI makes what the bootstrap data has not brought.
func (m *Machine) writePKI(config clusterConfiguration) error {
	for _, c := range credentials {
		if m.options.FewCertificates && !slices.Contains([]string{"ca", "apiserver", "admin.conf", "etcd-ca", "apiserver-etcd-client"}, c.name) {
			continue
		}
		if m.has(c) || (config.Etcd.External != nil && c.authority != "" && strings.HasPrefix(c.name, "etcd-")) {
			continue
		}
		template := &x509.Certificate{NotAfter: time.Now().Add(config.validity())}
		if c.authority == "" {
			template.NotAfter = time.Now().Add(10 * year)
		}
		if c.name == "apiserver" {
			own := []string{m.options.Name, "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local", "cluster.invalid", "10.96.0.1", "192.0.2.1"}
			for _, name := range slices.Concat(own, config.APIServer.CertSANs) {
				if ip := net.ParseIP(name); ip != nil {
					template.IPAddresses = append(template.IPAddresses, ip)
				} else {
					template.DNSNames = append(template.DNSNames, name)
				}
			}
		}
		if err := m.issue(c, template); err != nil {
			return err
		}
	}
	return nil
}

func (c clusterConfiguration) validity() time.Duration {
	period, _ := time.ParseDuration(c.CertificateValidityPeriod) // It is mostly not set.
	return cmp.Or(period, year)
}

// issue writes a new key, and a certificate with the template's names and end. Where the machine lacks the authority,
// as a worker does, the certificate signs itself.
func (m *Machine) issue(c credential, template *x509.Certificate) error {
	old, _ := m.load(c)
	signer, _ := old.PrivateKey.(crypto.Signer)
	if signer == nil || c.authority != "" { // An authority keeps its key, so that what it has signed stays good.
		var err error
		if signer, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return err
		}
	}
	template = &x509.Certificate{
		Subject: pkix.Name{CommonName: c.subject}, DNSNames: template.DNSNames, IPAddresses: template.IPAddresses, NotAfter: template.NotAfter,
		IsCA: c.authority == "", BasicConstraintsValid: true,
	}
	authority, err := m.load(credential{path: c.authority})
	if err != nil {
		authority = tls.Certificate{Leaf: template, PrivateKey: signer}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, signer.Public(), authority.PrivateKey)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(signer)
	if err != nil {
		return err
	}
	certificate, key = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	if !c.isKubeconfig() {
		return cmp.Or(m.WriteFile(c.path+".key", key), m.WriteFile(c.path+".crt", certificate))
	}

	server := apiEndpoint
	if c.path != adminKubeconfig && m.options.ControlPlane && !m.options.KubeletUsesBalancer {
		server = localAPIEndpoint
	}
	encode := base64.StdEncoding.EncodeToString
	return m.WriteFile(c.path, fmt.Appendf(nil, `current-context: default
contexts: [{name: default, context: {cluster: default, user: default}}]
clusters: [{name: default, cluster: {server: "https://%s", certificate-authority-data: %s}}]
users: [{name: default, user: {client-certificate-data: %[2]s, client-key-data: %s}}]
`, server, encode(certificate), encode(key)))
}

// load fails unless certificate and key are whole and belong together.
func (m *Machine) load(c credential) (tls.Certificate, error) {
	if !c.isKubeconfig() {
		certificate, _ := m.ReadFile(c.path + ".crt") // What is missing does not parse.
		key, _ := m.ReadFile(c.path + ".key")
		return tls.X509KeyPair(certificate, key)
	}
	var config struct {
		Users []struct {
			User struct {
				Certificate []byte `json:"client-certificate-data"`
				Key         []byte `json:"client-key-data"`
				File        string `json:"client-certificate"`
			}
		}
	}
	content, _ := m.ReadFile(c.path)
	if err := yaml.Unmarshal(content, &config); err != nil || len(config.Users) == 0 {
		return tls.Certificate{}, errors.Errorf("failed to load kubeconfig file %s", c.path)
	}
	user := config.Users[len(config.Users)-1].User
	if user.File != "" {
		both, _ := m.ReadFile(user.File)
		return tls.X509KeyPair(both, both)
	}
	return tls.X509KeyPair(user.Certificate, user.Key)
}

// reissue keeps the names of the certificate, if that can be read.
func (m *Machine) reissue(c credential, end time.Time) error {
	template := &x509.Certificate{NotAfter: end}
	if old, err := m.load(c); err == nil {
		template.DNSNames, template.IPAddresses = old.Leaf.DNSNames, old.Leaf.IPAddresses
	}
	return m.issue(c, template)
}

// renewable returns those that kubeadm would renew.
func (m *Machine) renewable() []credential {
	return slices.DeleteFunc(slices.Clone(credentials), func(c credential) bool {
		_, err := os.Stat(m.Path(c.authority + ".key"))
		return err != nil || !m.has(c)
	})
}

// ShortenCertificates signs certificates anew with that end, which may be in the past. They go by kubeadm's names,
// such as apiserver, admin.conf or ca, or by kubelet.conf. No name stands for all that kubeadm would renew.
// It restarts nothing.
func (m *Machine) ShortenCertificates(end time.Time, names ...string) error {
	var chosen []credential
	if len(names) == 0 {
		chosen = m.renewable()
	}
	for _, name := range names {
		c, err := m.credential(name)
		if err != nil {
			return err
		}
		chosen = append(chosen, c)
	}
	for _, c := range chosen {
		if err := m.reissue(c, end); err != nil {
			return err
		}
	}
	return nil
}

// RenewKubeconfig gives admin.conf or kubelet.conf, by its path, a certificate with that end, which may be in the past.
func (m *Machine) RenewKubeconfig(file string, end time.Time) error {
	return m.ShortenCertificates(end, strings.TrimPrefix(file, "/etc/kubernetes/"))
}

// Certificate returns one from the disk, by a name that ShortenCertificates takes. It fails unless its key is there.
func (m *Machine) Certificate(name string) (*x509.Certificate, error) {
	c, err := m.credential(name)
	if err != nil {
		return nil, err
	}
	loaded, err := m.load(c)
	return loaded.Leaf, errors.Wrap(err, name)
}
