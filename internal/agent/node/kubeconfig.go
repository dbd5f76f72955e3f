package node

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"path"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// The kubeconfigs that kubeadm leaves. super-admin.conf is no use, since only the first node has one.
const (
	AdminKubeconfig   = "/etc/kubernetes/admin.conf"
	KubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
)

// Kubeconfig returns the kubeconfig with which kubeadm upgrades this node.
func (n Node) Kubeconfig() string {
	if n.Role == job.ControlPlane {
		return cmp.Or(n.AdminStandIn, AdminKubeconfig)
	}
	return KubeletKubeconfig
}

// credentials are the part of a kubeconfig that kubeadm and the kubelet use.
type credentials struct {
	server, serverName string
	authorities        *x509.CertPool
	certificate        tls.Certificate
	// certificateFile is empty if the kubeconfig itself holds the certificate.
	certificateFile string
}

type kubeconfig struct {
	CurrentContext string `json:"current-context"`
	Contexts       []struct {
		Name    string
		Context struct{ Cluster, User string }
	}
	Clusters []struct {
		Name    string
		Cluster kubeconfigCluster
	}
	Users []struct {
		Name string
		User kubeconfigUser
	}
}

type kubeconfigCluster struct {
	Server        string
	ServerName    string `json:"tls-server-name"`
	AuthorityFile string `json:"certificate-authority"`
	Authority     []byte `json:"certificate-authority-data"`
}

type kubeconfigUser struct {
	CertificateFile string `json:"client-certificate"`
	Certificate     []byte `json:"client-certificate-data"`
	KeyFile         string `json:"client-key"`
	Key             []byte `json:"client-key-data"`
}

func (k kubeconfig) current() (cluster kubeconfigCluster, user kubeconfigUser) {
	for _, named := range k.Contexts {
		if named.Name != k.CurrentContext {
			continue
		}
		for _, c := range k.Clusters {
			if c.Name == named.Context.Cluster {
				cluster = c.Cluster
			}
		}
		for _, u := range k.Users {
			if u.Name == named.Context.User {
				user = u.User
			}
		}
	}
	return cluster, user
}

// loadKubeconfig is called for every request, because an upgrade renews the certificates.
func (n Node) loadKubeconfig(file string) (credentials, error) {
	var config kubeconfig
	if err := n.ReadYAML(file, &config); err != nil {
		return credentials{}, err
	}
	cluster, user := config.current()
	var certificateFile string
	if len(user.Certificate) == 0 {
		certificateFile = user.CertificateFile
	}
	for data, source := range map[*[]byte]string{
		&cluster.Authority: cluster.AuthorityFile, &user.Certificate: user.CertificateFile, &user.Key: user.KeyFile,
	} {
		if len(*data) > 0 || source == "" {
			continue
		}
		if !path.IsAbs(source) {
			source = path.Join(path.Dir(file), source)
		}
		var err error
		if *data, err = host.ReadFile(n.Host, source); err != nil {
			return credentials{}, errors.Wrapf(err, "failed to read what %s refers to", file)
		}
	}

	c := credentials{server: cluster.Server, serverName: cluster.ServerName, authorities: x509.NewCertPool(), certificateFile: certificateFile}
	if !c.authorities.AppendCertsFromPEM(cluster.Authority) {
		return credentials{}, errors.Errorf("%s has no certificate authority for its current context", file)
	}
	var err error
	c.certificate, err = tls.X509KeyPair(user.Certificate, user.Key)
	return c, errors.Wrapf(err, "%s has no usable client certificate", file)
}

// ClientCertificate returns when that of a kubeconfig ends, and which file holds it.
func (n Node) ClientCertificate(kubeconfig string) (end time.Time, file string, _ error) {
	c, err := n.loadKubeconfig(kubeconfig)
	if err != nil {
		return time.Time{}, "", err
	}
	return c.certificate.Leaf.NotAfter, cmp.Or(c.certificateFile, kubeconfig), nil
}
