package cli

import (
	"context"

	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
)

// connection reaches the management cluster the way kubectl would. It uses a bare REST client, since a
// clientset would compile every built-in kind into the plugin.
type connection struct {
	clientcmd.ClientConfig
}

// newConnection adds kubectl's connection flags. The connection may be used once they are parsed.
func newConnection(flags *pflag.FlagSet) connection {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	flags.StringVar(&rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the management cluster's kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(overrides, flags, names)
	return connection{clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)}
}

func (c connection) client() (*rest.RESTClient, error) {
	config, err := c.ClientConfig.ClientConfig()
	if err != nil {
		return nil, explainConfig(err)
	}
	scheme := runtime.NewScheme()
	if err := inplacev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/apis", &inplacev1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = "clusterctl-inplace/" + build.Version()
	return rest.RESTClientFor(config)
}

// namespace returns that of the flag, or else of the kubeconfig's context.
func (c connection) namespace() (string, error) {
	namespace, _, err := c.Namespace()
	return namespace, explainConfig(err)
}

func explainConfig(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no management cluster is configured; set --kubeconfig or KUBECONFIG")
	}
	return errors.Wrap(err, "reading the kubeconfig")
}

// clusterUpgrades lists those of a namespace, or of all when it is empty.
func (c connection) clusterUpgrades(ctx context.Context, namespace string) ([]inplacev1.ClusterUpgrade, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	list := &inplacev1.ClusterUpgradeList{}
	err = client.Get().NamespaceIfScoped(namespace, namespace != "").Resource("clusterupgrades").Do(ctx).Into(list)
	if apierrors.IsNotFound(err) {
		return nil, errors.New("this cluster has no ClusterUpgrade kind; choose the management cluster, or install Cluster API In-Place there")
	}
	return list.Items, errors.Wrap(err, "listing ClusterUpgrades")
}
