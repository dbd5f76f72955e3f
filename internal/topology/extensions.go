package topology

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	runtimecatalog "sigs.k8s.io/cluster-api/api/runtime/catalog"
	hooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	runtimeclient "sigs.k8s.io/cluster-api/exp/runtime/client"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SkippedHooks are those that Cluster API calls only in an upgrade that it carries out itself.
var SkippedHooks = []string{
	"GenerateUpgradePlan", "BeforeClusterUpgrade", "BeforeControlPlaneUpgrade", "AfterControlPlaneUpgrade",
	"BeforeWorkersUpgrade", "AfterWorkersUpgrade", "AfterClusterUpgrade",
}

// SkippedHandlers names the handlers that Runtime Extensions have registered for those hooks.
func SkippedHandlers(ctx context.Context, c client.Reader) ([]string, error) {
	var configs runtimev1.ExtensionConfigList
	if err := c.List(ctx, &configs); err != nil && !meta.IsNoMatchError(err) {
		return nil, errors.Wrap(err, "listing ExtensionConfigs")
	}
	var names []string
	for _, config := range configs.Items {
		for _, handler := range config.Status.Handlers {
			if slices.Contains(SkippedHooks, handler.RequestHook.Hook) {
				names = append(names, handler.Name)
			}
		}
	}
	return names, nil
}

const maxResponseBytes = 20 << 20

// extensions calls a class's external patches. Cluster API's own client for that is internal.
type extensions struct {
	// Client is nil: patches need only CallExtension.
	runtimeclient.Client

	client client.Reader
}

// CallExtension never ignores a failure, whatever the handler's policy: its next answer may be a change.
func (e *extensions) CallExtension(ctx context.Context, hook runtimecatalog.Hook, _ client.Object, name string,
	request hooksv1.RequestObject, response hooksv1.ResponseObject, _ ...runtimeclient.CallExtensionOption,
) error {
	handlerName, configName, _ := strings.Cut(name, ".")
	config := &runtimev1.ExtensionConfig{}
	if err := e.client.Get(ctx, client.ObjectKey{Name: configName}, config); err != nil {
		return errors.Wrapf(err, "reading ExtensionConfig %s", configName)
	}
	gvh := runtimecatalog.GroupVersionHook{Group: hooksv1.GroupVersion.Group, Version: hooksv1.GroupVersion.Version, Hook: runtimecatalog.HookName(hook)}
	i := slices.IndexFunc(config.Status.Handlers, func(h runtimev1.ExtensionHandler) bool {
		return h.Name == name && h.RequestHook == runtimev1.GroupVersionHook{APIVersion: hooksv1.GroupVersion.String(), Hook: gvh.Hook}
	})
	if i < 0 {
		return errors.Errorf("ExtensionConfig %s has no handler %s for %s", configName, handlerName, gvh.Hook)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(config.Status.Handlers[i].TimeoutSeconds, hooksv1.DefaultHandlersTimeoutSeconds))*time.Second)
	defer cancel()

	request = request.DeepCopyObject().(hooksv1.RequestObject)
	request.SetSettings(util.MergeMap(request.GetSettings(), config.Spec.Settings))
	request.GetObjectKind().SetGroupVersionKind(hooksv1.GroupVersion.WithKind(gvh.Hook + "Request"))
	if err := post(ctx, config.Spec.ClientConfig, runtimecatalog.GVHToPath(gvh, handlerName), request, response); err != nil {
		return errors.Wrapf(err, "calling %s", name)
	}
	if response.GetStatus() != hooksv1.ResponseStatusSuccess {
		return errors.Errorf("%s answers %s: %s", name, response.GetStatus(), response.GetMessage())
	}
	return nil
}

func post(ctx context.Context, config runtimev1.ClientConfig, path string, request hooksv1.RequestObject, response hooksv1.ResponseObject) error {
	base, err := url.Parse(config.URL)
	if service := config.Service; service.IsDefined() {
		host := net.JoinHostPort(service.Name+"."+service.Namespace+".svc", fmt.Sprint(ptr.Deref(service.Port, 443)))
		base, err = &url.URL{Scheme: "https", Host: host, Path: service.Path}, nil
	}
	if err != nil || base.Scheme != "https" {
		return errors.New("its ExtensionConfig has neither a service nor an https URL")
	}
	body, err := json.Marshal(request)
	if err != nil {
		return errors.WithStack(err)
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return errors.WithStack(err)
	}

	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(config.CABundle) > 0 {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM(config.CABundle)
	}
	// A Transport by itself follows no redirect.
	answer, err := (&http.Transport{TLSClientConfig: trust, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}).RoundTrip(call)
	if err != nil {
		return errors.WithStack(err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return errors.Errorf("the answer is %s", answer.Status)
	}
	return errors.Wrap(json.NewDecoder(io.LimitReader(answer.Body, maxResponseBytes)).Decode(response), "reading the answer")
}
