package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

const (
	requestTimeout   = 10 * time.Second
	maxResponseBytes = 32 << 20
)

// ErrNotFound means that a server answered, and has no such object.
var ErrNotFound = errors.New("not found")

var errRefused = errors.New("access is refused")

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
