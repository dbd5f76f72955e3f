package workload

import (
	"cmp"
	"context"
	"maps"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kcppkg "sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fence"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const clusterConfigurationKey = "ClusterConfiguration"

// kubeadmConfig is the ClusterConfiguration in kubeadm's ConfigMap. It is kept untyped because Cluster API's
// type for it lacks some of kubeadm's fields, such as a disabled add-on, and would drop them on the way back.
type kubeadmConfig struct {
	configMap *corev1.ConfigMap
	fields    map[string]any
}

func (w *Cluster) readKubeadmConfig(ctx context.Context) (*kubeadmConfig, error) {
	config := &kubeadmConfig{configMap: &corev1.ConfigMap{}}
	if err := w.client.Get(ctx, systemObject("kubeadm-config"), config.configMap); err != nil {
		return nil, errors.Wrap(err, "reading ConfigMap kube-system/kubeadm-config")
	}
	if err := yaml.Unmarshal([]byte(config.configMap.Data[clusterConfigurationKey]), &config.fields); err != nil {
		return nil, errors.Wrap(err, "reading the ClusterConfiguration in ConfigMap kube-system/kubeadm-config")
	}
	if config.fields == nil {
		return nil, errors.New("ConfigMap kube-system/kubeadm-config has no ClusterConfiguration")
	}
	return config, nil
}

func (c *kubeadmConfig) version() version.Version {
	text, _, _ := unstructured.NestedString(c.fields, "kubernetesVersion")
	parsed, _ := version.Parse(text)
	return parsed
}

// DefaultImageRepository is kubeadm's.
const DefaultImageRepository = "registry.k8s.io"

func (c *kubeadmConfig) imageRepository() string {
	configured, _, _ := unstructured.NestedString(c.fields, "imageRepository")
	return cmp.Or(configured, DefaultImageRepository)
}

func (c *kubeadmConfig) kubeProxyRepository() string { return c.imageRepository() + "/kube-proxy" }

// coreDNSRepository follows kubeadm, for which the default registry alone has CoreDNS one level down.
func (c *kubeadmConfig) coreDNSRepository() string {
	own, _, _ := unstructured.NestedString(c.fields, "dns", "imageRepository")
	repository := cmp.Or(own, c.imageRepository())
	if repository == DefaultImageRepository {
		repository += "/coredns"
	}
	return repository + "/coredns"
}

// editKubeadmConfig fails with a conflict if basis, the object that asks for the change, has changed.
func (w *Cluster) editKubeadmConfig(ctx context.Context, basis client.Object, change func(fields map[string]any)) error {
	config, err := w.readKubeadmConfig(ctx)
	if err != nil {
		return err
	}
	fields := maps.Clone(config.fields)
	change(fields)
	if equality.Semantic.DeepEqual(fields, config.fields) {
		return nil
	}
	if err := fence.Check(ctx, w.management, basis); err != nil {
		return err
	}
	text, err := yaml.Marshal(fields)
	if err != nil {
		return errors.Wrap(err, "encoding the ClusterConfiguration")
	}
	config.configMap.Data[clusterConfigurationKey] = string(text)
	return errors.Wrap(w.client.Update(ctx, config.configMap), "writing ConfigMap kube-system/kubeadm-config")
}

// ChangeFeatureGates applies the difference between two sets of kubeadm's feature gates to its ConfigMap, and
// leaves all other gates alone. Swapping the arguments undoes it.
func (w *Cluster) ChangeFeatureGates(ctx context.Context, from, to map[string]bool, basis client.Object) error {
	if maps.Equal(from, to) {
		return nil
	}
	return w.editKubeadmConfig(ctx, basis, func(fields map[string]any) {
		gates := map[string]any{}
		if existing, ok := fields["featureGates"].(map[string]any); ok {
			maps.Copy(gates, existing)
		}
		for name := range from {
			if _, kept := to[name]; !kept {
				delete(gates, name)
			}
		}
		for name, enabled := range to {
			if _, known := from[name]; !known {
				gates[name] = enabled
			}
		}
		fields["featureGates"] = gates
		if len(gates) == 0 {
			delete(fields, "featureGates")
		}
	})
}

// SetConfiguredVersion writes the version that machines joining later will use. kubeadm does so itself, but
// not if every node was brought to the version in some other way.
func (w *Cluster) SetConfiguredVersion(ctx context.Context, v version.Version, basis client.Object) error {
	return w.editKubeadmConfig(ctx, basis, func(fields map[string]any) { fields["kubernetesVersion"] = v.String() })
}

// GrantKubeadmPermissions creates the role bindings that KCP would have created before a rollout to the version.
func (w *Cluster) GrantKubeadmPermissions(ctx context.Context, v version.Version) error {
	return errors.Wrap((&kcppkg.Workload{Client: w.client}).EnsureKubeadmPermissions(ctx, capi.Semver(v)), "granting kubeadm's permissions")
}
