package lab

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	hooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patcher is a Runtime Extension with an external patch for a ClusterClass, and a handler for BeforeClusterUpgrade.
type Patcher struct {
	// Patch and Hook are the names of the handlers, as Cluster API knows them.
	Patch, Hook string

	mu     sync.Mutex
	called []string
}

// Called reports whether anyone has called the handler.
func (p *Patcher) Called(handler string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.called, handler)
}

// StartPatcher registers a Patcher for the Clusters of one namespace. It needs the feature gate RuntimeSDK.
func (l *Lab) StartPatcher(ctx context.Context, namespace string, patch func(*hooksv1.GeneratePatchesRequest) hooksv1.GeneratePatchesResponse) (*Patcher, error) {
	p := &Patcher{Patch: "patch." + namespace, Hook: "before." + namespace}
	success := hooksv1.CommonResponse{Status: hooksv1.ResponseStatusSuccess}
	handler := func(name, hook string) hooksv1.ExtensionHandler {
		return hooksv1.ExtensionHandler{Name: name, RequestHook: hooksv1.GroupVersionHook{APIVersion: hooksv1.GroupVersion.String(), Hook: hook}}
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		p.mu.Lock()
		p.called = append(p.called, name+"."+namespace)
		p.mu.Unlock()

		// The caller reports an answer that did not arrive.
		switch request, answer := (&hooksv1.GeneratePatchesRequest{}), json.NewEncoder(w); {
		case name == "discovery":
			_ = answer.Encode(hooksv1.DiscoveryResponse{CommonResponse: success, Handlers: []hooksv1.ExtensionHandler{
				handler("patch", "GeneratePatches"), handler("before", "BeforeClusterUpgrade"),
			}})
		case name == "patch" && json.NewDecoder(r.Body).Decode(request) == nil:
			_ = answer.Encode(patch(request))
		default:
			_ = answer.Encode(success)
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{l.management.cert}}
	server.StartTLS()

	config := &runtimev1.ExtensionConfig{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: runtimev1.ExtensionConfigSpec{
		ClientConfig:      runtimev1.ClientConfig{URL: server.URL, CABundle: l.management.certPEM},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
	}}
	if err := l.create(ctx, config); err != nil {
		return nil, err
	}
	return p, l.Eventually(ctx, func(ctx context.Context) error {
		if err := l.Client.Get(ctx, client.ObjectKeyFromObject(config), config); err != nil || conditions.IsTrue(config, runtimev1.ExtensionConfigDiscoveredCondition) {
			return errors.WithStack(err)
		}
		return errors.Errorf("%s is not discovered: %s", describe(config), conditions.GetMessage(config, runtimev1.ExtensionConfigDiscoveredCondition))
	})
}
