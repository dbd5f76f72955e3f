package node

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// kubeadm's names for the certificates that others refer to.
const (
	ClusterAuthority     = "ca"
	APIServerCertificate = "apiserver"
	EtcdPeerCertificate  = "etcd-peer"

	frontProxyAuthority = "front-proxy-ca"
	etcdAuthority       = "etcd-ca"
	etcdServer          = "etcd-server"
)

// Certificate is one that kubeadm manages.
type Certificate struct {
	// Name is kubeadm's. Authority is that of its signer, and empty for an authority.
	Name, Authority string
	// File is a certificate with its key beside it, or a kubeconfig.
	File string
	// Reader is the one of the Components that loads it, if any.
	Reader string

	// Leaf is nil if the file cannot be read, and Damage then says why.
	Leaf   *x509.Certificate
	Damage error
	// External is true if it cannot be signed anew on the node.
	External bool
}

// managed lists each authority before what it signs. A File is below the certificates' directory unless it is absolute.
var managed = []Certificate{
	{Name: ClusterAuthority, File: "ca.crt"},
	{Name: APIServerCertificate, Authority: ClusterAuthority, File: "apiserver.crt", Reader: APIServer},
	{Name: "apiserver-kubelet-client", Authority: ClusterAuthority, File: "apiserver-kubelet-client.crt", Reader: APIServer},
	{Name: "admin.conf", Authority: ClusterAuthority, File: AdminKubeconfig},
	{Name: "super-admin.conf", Authority: ClusterAuthority, File: "/etc/kubernetes/super-admin.conf"},
	{Name: "controller-manager.conf", Authority: ClusterAuthority, File: "/etc/kubernetes/controller-manager.conf", Reader: ControllerManager},
	{Name: "scheduler.conf", Authority: ClusterAuthority, File: "/etc/kubernetes/scheduler.conf", Reader: Scheduler},
	{Name: frontProxyAuthority, File: "front-proxy-ca.crt"},
	{Name: "front-proxy-client", Authority: frontProxyAuthority, File: "front-proxy-client.crt", Reader: APIServer},
	{Name: etcdAuthority, File: "etcd/ca.crt"},
	{Name: etcdServer, Authority: etcdAuthority, File: "etcd/server.crt", Reader: Etcd},
	{Name: EtcdPeerCertificate, Authority: etcdAuthority, File: "etcd/peer.crt", Reader: Etcd},
	{Name: "etcd-healthcheck-client", Authority: etcdAuthority, File: "etcd/healthcheck-client.crt"},
	{Name: "apiserver-etcd-client", Authority: etcdAuthority, File: "apiserver-etcd-client.crt", Reader: APIServer},
}

// Files returns those that a renewal writes.
func (c Certificate) Files() []string {
	if c.inKubeconfig() {
		return []string{c.File}
	}
	return []string{keyOf(c.File), c.File}
}

func (c Certificate) inKubeconfig() bool { return path.Ext(c.File) == ".conf" }

func keyOf(certificateFile string) string {
	return strings.TrimSuffix(certificateFile, ".crt") + ".key"
}

// PKI is the certificates that a node has.
type PKI []Certificate

// Find returns the zero Certificate if there is none by that name.
func (p PKI) Find(name string) Certificate {
	if i := slices.IndexFunc(p, func(c Certificate) bool { return c.Name == name }); i >= 0 {
		return p[i]
	}
	return Certificate{}
}

// PKI reads them from the disk alone. Those for an external etcd are not kubeadm's, and a worker has none.
func (n Node) PKI() (PKI, error) {
	if n.Role != job.ControlPlane {
		return nil, nil
	}
	dir, err := n.CertificatesDir()
	if err != nil {
		return nil, err
	}
	localEtcd, err := host.Exists(n.Host, ManifestPath(Etcd))
	if err != nil {
		return nil, err
	}
	var pki PKI
	for _, c := range managed {
		if !localEtcd && (c.Name == etcdAuthority || c.Authority == etcdAuthority) {
			continue
		}
		if !path.IsAbs(c.File) {
			c.File = path.Join(dir, c.File)
		}
		if _, err := n.Host.Stat(c.File); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var embedded bool
		c.Leaf, embedded, c.Damage = n.readCertificate(c)
		if c.Authority == "" {
			hasKey, _ := host.Exists(n.Host, keyOf(c.File)) // A key that cannot be looked at signs nothing either.
			c.External = !hasKey
		} else {
			// kubeadm renews no certificate that a kubeconfig only refers to.
			authority := pki.Find(c.Authority)
			c.External = authority.Leaf == nil || authority.External || !embedded
		}
		pki = append(pki, c)
	}
	return pki, nil
}

// CertificatesDir returns kubeadm's certificatesDir, as the API server's manifest shows it.
func (n Node) CertificatesDir() (string, error) {
	apiServer, err := n.manifest(APIServer)
	if file := apiServer.flag("kubelet-client-certificate"); file != "" {
		return path.Dir(file), nil
	}
	return path.Dir(defaultAuthority), err
}

func (n Node) readCertificate(c Certificate) (_ *x509.Certificate, embedded bool, _ error) {
	if c.inKubeconfig() {
		loaded, err := n.loadKubeconfig(c.File)
		return loaded.certificate.Leaf, loaded.certificateFile == "", err
	}
	content, err := host.ReadFile(n.Host, c.File)
	if err != nil {
		return nil, true, err
	}
	block, _ := pem.Decode(content)
	if block == nil {
		return nil, true, errors.Errorf("%s holds no certificate", c.File)
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	return leaf, true, errors.Wrapf(err, "failed to read %s", c.File)
}

// CertificateIn returns the first in a PEM file, or the client's in a kubeconfig.
func (n Node) CertificateIn(file string) (*x509.Certificate, error) {
	leaf, _, err := n.readCertificate(Certificate{File: file})
	return leaf, err
}

// HoldsKeyPair reports whether a kubeconfig, or a certificate and the key beside it, are whole and belong together.
func (n Node) HoldsKeyPair(file string) bool {
	if (Certificate{File: file}).inKubeconfig() {
		_, err := n.loadKubeconfig(file)
		return err == nil
	}
	certificate, _ := host.ReadFile(n.Host, file) // What is missing does not parse.
	key, _ := host.ReadFile(n.Host, keyOf(file))
	_, err := tls.X509KeyPair(certificate, key)
	return err == nil
}

// Facts leaves out what cannot be read, and is nil if that is all.
func (p PKI) Facts() *job.CertificateFacts {
	var facts job.CertificateFacts
	for _, c := range p {
		if c.Leaf == nil {
			continue
		}
		facts.Certificates = append(facts.Certificates, job.Certificate{Name: c.Name, NotAfter: c.Leaf.NotAfter.UTC(), Authority: c.Authority, External: c.External})
		if c.Name == APIServerCertificate {
			facts.APIServerSANs = sansOf(c.Leaf)
		}
	}
	if facts.Certificates == nil {
		return nil
	}
	return &facts
}

// sansOf returns the DNS names and IP addresses of a certificate, sorted.
func sansOf(certificate *x509.Certificate) []string {
	names := slices.Clone(certificate.DNSNames)
	for _, ip := range certificate.IPAddresses {
		names = append(names, ip.String())
	}
	slices.Sort(names)
	return slices.Compact(names)
}
