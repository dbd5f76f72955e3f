package cli

import (
	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
)

// connection reaches the management cluster the way kubectl would. It reads nothing until it is asked to connect.
type connection struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides *clientcmd.ConfigOverrides
}

// newConnection adds kubectl's connection flags. The connection may be used once they are parsed.
func newConnection(flags *pflag.FlagSet) *connection {
	c := &connection{rules: clientcmd.NewDefaultClientConfigLoadingRules(), overrides: &clientcmd.ConfigOverrides{}}
	flags.StringVar(&c.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the management cluster's kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(c.overrides, flags, names)
	return c
}

// whereFlags returns the flags that were given to choose the cluster and the namespace.
func (c *connection) whereFlags() (flags []string) {
	for _, flag := range [][]string{
		{"--kubeconfig", c.rules.ExplicitPath}, {"--context", c.overrides.CurrentContext}, {"-n", c.overrides.Context.Namespace},
	} {
		if flag[1] != "" {
			flags = append(flags, flag...)
		}
	}
	return flags
}

func (c *connection) connect() (*management, error) {
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.rules, c.overrides)
	config, err := loaded.ClientConfig()
	if err != nil {
		return nil, explainConfig(err)
	}
	namespace, _, err := loaded.Namespace()
	if err != nil {
		return nil, explainConfig(err)
	}
	config.UserAgent = "clusterctl-inplace/" + build.Version()
	config.QPS, config.Burst = 50, 300 // As kubectl's discovery, since a retry may delete many objects.

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(inplacev1.AddToScheme, clusterv1.AddToScheme, controlplanev1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, errors.WithStack(err)
	}
	// A bundle reads these. The other kinds of their group are not all namespaced.
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{}, &corev1.Event{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, explainConfig(err)
	}
	discovered, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, explainConfig(err)
	}
	m := &management{namespace: namespace}
	if m.discovering, err = client.New(config, client.Options{Scheme: scheme, HTTPClient: httpClient, Mapper: discovered}); err != nil {
		return nil, explainConfig(err)
	}
	m.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme, HTTPClient: httpClient, Mapper: knownKinds{discovered, scheme}})
	return m, explainConfig(err)
}

func explainConfig(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no management cluster is configured; set --kubeconfig or KUBECONFIG")
	}
	return errors.Wrap(err, "reading the kubeconfig")
}

// knownKinds spares the scheme's kinds, which are all namespaced, a discovery that is slow and that Ctrl-C cannot end.
type knownKinds struct {
	meta.RESTMapper
	scheme *runtime.Scheme
}

func (k knownKinds) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if len(versions) != 1 || !k.scheme.Recognizes(kind.WithVersion(versions[0])) {
		return k.RESTMapper.RESTMapping(kind, versions...)
	}
	versioned := kind.WithVersion(versions[0])
	resource, _ := meta.UnsafeGuessKindToResource(versioned)
	return &meta.RESTMapping{Resource: resource, GroupVersionKind: versioned, Scope: meta.RESTScopeNamespace}, nil
}
