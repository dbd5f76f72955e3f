package cli

import (
	"context"

	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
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

// management is the management cluster.
type management struct {
	client.WithWatch

	// discovering assumes no kind, and so can tell which are installed.
	discovering client.Client

	// namespace is that of the flag, or else of the kubeconfig's context. Empty, it stands for all.
	namespace string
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

func (m *management) cluster(ctx context.Context, name string) (*clusterv1.Cluster, error) {
	if len(rest.IsValidPathSegmentName(name)) > 0 {
		return nil, badInputf("%q is not a Cluster's name; give the name alone, and its namespace with -n", name)
	}
	cluster := &clusterv1.Cluster{}
	err := m.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: name}, cluster)
	if apierrors.IsNotFound(err) {
		return nil, badInputf("there is no Cluster %s in namespace %s; check the name, -n and --context", name, m.namespace)
	}
	return cluster, errors.Wrapf(err, "reading Cluster %s", name)
}

// explainKind explains an error in listing or creating one of our kinds.
func explainKind(err error, doing, kind string) error {
	if apierrors.IsNotFound(err) {
		return errors.Errorf("this cluster has no %s kind; choose the management cluster, or install Cluster API In-Place there", kind)
	}
	return errors.Wrapf(err, "%s %ss", doing, kind)
}
