package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/watchproxy"
)

// CAPIManager names one of Cluster API's three managers, and its log.
type CAPIManager string

// Cluster API's managers.
const (
	CoreManager      CAPIManager = "capi-core"
	BootstrapManager CAPIManager = "capi-bootstrap"
	KCPManager       CAPIManager = "capi-kcp"
)

type capiComponent struct {
	name CAPIManager
	// dir holds its main package and its config directory, within Cluster API's module.
	dir string
	// user is the name that it has in a cluster set up by clusterctl.
	user                    string
	webhookPort, healthPort int
}

var capiComponents = []capiComponent{
	{CoreManager, "core", "system:serviceaccount:capi-system:capi-manager", 9443, 9440},
	{BootstrapManager, "bootstrap/kubeadm", "system:serviceaccount:capi-kubeadm-bootstrap-system:capi-kubeadm-bootstrap-manager", 9543, 9540},
	{KCPManager, "controlplane/kubeadm", "system:serviceaccount:capi-kubeadm-control-plane-system:capi-kubeadm-control-plane-manager", 9643, 9640},
}

// source returns the directory of the component in the lab's version of Cluster API.
func (c capiComponent) source(opts Options) string {
	if opts.OlderClusterAPI && c.name == CoreManager {
		return "."
	}
	return c.dir
}

// DelayWatch makes one manager's cache of a resource, such as "machinesets", late by delay until undo is called.
// That holds for every namespace, so a test that uses it must not run in parallel with others.
func (l *Lab) DelayWatch(manager CAPIManager, resource string, delay time.Duration) (undo func()) {
	return l.proxies[manager].Delay(resource, delay)
}

func (l *Lab) startCAPI(ctx context.Context) error {
	if l.options.OnlyKinds {
		return l.installCAPIKinds(ctx)
	}
	components := slices.Clone(capiComponents)
	for i, c := range components {
		components[i].webhookPort, components[i].healthPort = l.port(c.webhookPort), l.port(c.healthPort)
	}
	// Each manager watches kinds of the others, so all are installed before any starts.
	for _, c := range components {
		for _, pattern := range []string{"crd/bases/*.yaml", "webhook/manifests.yaml"} {
			pattern = filepath.Join(l.inventory.CAPISource, c.source(l.options), "config", pattern)
			if err := l.install(ctx, pattern, func(object client.Object) { c.kustomize(object, l.management.certPEM) }); err != nil {
				return err
			}
		}
	}
	l.proxies = map[CAPIManager]*watchproxy.Proxy{}
	for _, c := range components {
		if err := l.startCAPIManager(c); err != nil {
			return err
		}
	}
	for _, c := range components {
		if err := l.awaitHealthy(ctx, http.DefaultClient, fmt.Sprintf("http://127.0.0.1:%d/readyz", c.healthPort)); err != nil {
			return errors.Wrapf(err, "waiting for %s", c.name)
		}
	}
	return nil
}

// installCAPIKinds leaves out the conversion webhooks, so only the stored version of each kind may be used.
func (l *Lab) installCAPIKinds(ctx context.Context) error {
	for _, c := range capiComponents {
		if err := l.install(ctx, filepath.Join(l.inventory.CAPISource, c.source(l.options), "config/crd/bases/*.yaml"), nil); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) startCAPIManager(c capiComponent) error {
	server, err := l.startProxy(c.name)
	if err != nil {
		return err
	}
	kubeconfig := l.Dir.state(string(c.name) + ".kubeconfig")
	if err := l.management.writeKubeconfig(kubeconfig, server, l.management.tokens[c.user]); err != nil {
		return err
	}
	args := []string{
		"--kubeconfig=" + kubeconfig,
		fmt.Sprintf("--webhook-port=%d", c.webhookPort), "--webhook-cert-dir=" + l.Dir.state(),
		fmt.Sprintf("--health-addr=127.0.0.1:%d", c.healthPort), "--diagnostics-address=0",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
		"--feature-gates=ClusterTopology=true",
	}
	for _, gate := range l.options.FeatureGates {
		args = append(args, "--feature-gates="+gate+"=true")
	}
	return l.run(string(c.name), l.Dir.Binary(string(c.name)), args...)
}

// startProxy starts the proxy through which one manager reaches the API server, and returns its URL.
func (l *Lab) startProxy(manager CAPIManager) (string, error) {
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(l.Config))
	if err != nil {
		return "", errors.WithStack(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", errors.WithStack(err)
	}
	l.proxies[manager] = watchproxy.New(&url.URL{Scheme: "https", Host: l.address(apiServerPort)}, transport)
	server := &http.Server{
		Handler:           l.proxies[manager],
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{l.management.cert}},
		ReadHeaderTimeout: time.Minute,
	}
	go func() { l.fail(errors.Wrapf(server.ServeTLS(listener, "", ""), "the proxy of %s", manager)) }()
	return "https://" + listener.Addr().String(), nil
}

// kustomize does to an object of Cluster API's config directory what its release build would, except that
// webhooks are called by URL.
func (c capiComponent) kustomize(object client.Object, ca []byte) {
	webhookURL := func(path string) *string { return new(fmt.Sprintf("https://127.0.0.1:%d%s", c.webhookPort, path)) }
	redirect := func(config *admissionv1.WebhookClientConfig) {
		*config = admissionv1.WebhookClientConfig{URL: webhookURL(*config.Service.Path), CABundle: ca}
	}
	switch object := object.(type) {
	case *apiextensionsv1.CustomResourceDefinition:
		object.Labels = map[string]string{"cluster.x-k8s.io/v1beta2": "v1beta2"}
		if len(object.Spec.Versions) > 1 {
			object.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
				Strategy: apiextensionsv1.WebhookConverter,
				Webhook: &apiextensionsv1.WebhookConversion{
					ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: webhookURL("/convert"), CABundle: ca},
					ConversionReviewVersions: []string{"v1"},
				},
			}
		}
	case *admissionv1.MutatingWebhookConfiguration:
		object.Name = string(c.name)
		for i := range object.Webhooks {
			redirect(&object.Webhooks[i].ClientConfig)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		object.Name = string(c.name)
		for i := range object.Webhooks {
			redirect(&object.Webhooks[i].ClientConfig)
		}
	}
}
