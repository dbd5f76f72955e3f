package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// The kubeconfigs that kubeadm leaves. super-admin.conf is no use, since only the first node has one.
const (
	AdminKubeconfig   = "/etc/kubernetes/admin.conf"
	KubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
)

const (
	requestTimeout   = 10 * time.Second
	maxResponseBytes = 32 << 20
)

// ErrNotFound means that a server answered, and has no such object.
var ErrNotFound = errors.New("not found")

var errRefused = errors.New("access is refused")

// Kubeconfig returns the kubeconfig with which kubeadm upgrades this node.
func (n Node) Kubeconfig() string {
	if n.Role == job.ControlPlane {
		return cmp.Or(n.AdminStandIn, AdminKubeconfig)
	}
	return KubeletKubeconfig
}

// ConfigMap returns the data of a ConfigMap in kube-system.
func (n Node) ConfigMap(ctx context.Context, name string) (map[string]string, error) {
	var configMap struct{ Data map[string]string }
	err := n.getObject(ctx, n.Kubeconfig(), "/api/v1/namespaces/kube-system/configmaps/"+name, &configMap)
	return configMap.Data, errors.Wrapf(err, "failed to read ConfigMap kube-system/%s", name)
}

// ClusterConfiguration returns kubeadm's. It is untyped, since it has to pass through whole in any of its versions.
func (n Node) ClusterConfiguration(ctx context.Context) (map[string]any, error) {
	data, err := n.ConfigMap(ctx, "kubeadm-config")
	if err != nil {
		return nil, err
	}
	var config map[string]any
	if err := yaml.Unmarshal([]byte(data["ClusterConfiguration"]), &config); err != nil {
		return nil, errors.Wrap(err, "failed to read the ClusterConfiguration in ConfigMap kube-system/kubeadm-config")
	}
	if len(config) == 0 {
		return nil, errors.New("ConfigMap kube-system/kubeadm-config has no ClusterConfiguration")
	}
	return config, nil
}

func (n Node) getObject(ctx context.Context, kubeconfig, resource string, into any) error {
	server, options, err := n.cluster(kubeconfig)
	if err != nil {
		return err
	}
	return n.get(ctx, server+resource, options, into)
}

// cluster returns how to reach the API server of a kubeconfig.
func (n Node) cluster(kubeconfig string) (server string, _ host.HTTPOptions, _ error) {
	c, err := n.loadKubeconfig(kubeconfig)
	return strings.TrimSuffix(c.server, "/"), host.HTTPOptions{UseProxy: true, TLS: &tls.Config{
		MinVersion:   tls.VersionTLS12,
		ServerName:   c.serverName,
		RootCAs:      c.authorities,
		Certificates: []tls.Certificate{c.certificate},
	}}, err
}

// getLocal asks one of the node's own servers. Like the kubelet's probes it does not verify their certificates,
// which are mostly self-signed. Showing a client certificate gives no secret away.
func (n Node) getLocal(ctx context.Context, url string, into any, certificates ...tls.Certificate) error {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, Certificates: certificates} //nolint:gosec // See above.
	return n.get(ctx, url, host.HTTPOptions{TLS: config}, into)
}

func (n Node) get(ctx context.Context, url string, options host.HTTPOptions, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	return n.send(request, options, into)
}

// send fails unless the answer is 200. It decodes a JSON body unless into is nil.
func (n Node) send(request *http.Request, options host.HTTPOptions, into any) error {
	url := request.URL.String()
	options.StallTimeout = requestTimeout
	response, err := (&http.Client{Transport: n.Host.HTTP(options)}).Do(request) //nolint:gosec // The addresses come from the node's own configuration.
	if err != nil {
		return err
	}
	defer response.Body.Close()

	switch {
	case response.StatusCode == http.StatusNotFound:
		return errors.Wrap(ErrNotFound, url)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return errors.Wrapf(errRefused, "%s answered %s", url, response.Status)
	case response.StatusCode != http.StatusOK:
		return errors.Errorf("%s answered %s", url, response.Status)
	case into == nil:
		return nil
	}
	return errors.Wrapf(json.NewDecoder(io.LimitReader(response.Body, maxResponseBytes)).Decode(into), "failed to read %s", url)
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
