package pretend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Cluster is what a machine's kubeadm and kubelet need of the Kubernetes API.
type Cluster interface {
	// ConfigMap returns the data of a ConfigMap in kube-system, or nil if there is none.
	ConfigMap(ctx context.Context, name string) (map[string]string, error)
	// SetConfigMap replaces that data.
	SetConfigMap(ctx context.Context, name string, data map[string]string) error
	// Report updates a Node and its mirror pods.
	Report(ctx context.Context, status Status) error
	// UpgradeKubeProxy sets the add-on's image, unless the API servers differ in version.
	UpgradeKubeProxy(ctx context.Context, image string) error
}

// Status is what a kubelet reports.
type Status struct {
	Name           string
	KubeletVersion string
	Ready          bool
	Components     []Component
}

// Component is a static pod.
type Component struct {
	Name, Image string
	Ready       bool
}

// MemoryCluster is a Cluster for tests that need no API server. It keeps only ConfigMaps.
type MemoryCluster struct {
	configMaps sync.Map
}

// NewMemoryCluster returns a cluster with kubeadm's ConfigMap.
func NewMemoryCluster(clusterConfiguration string) *MemoryCluster {
	c := &MemoryCluster{}
	c.configMaps.Store(kubeadmConfigMap, map[string]string{clusterConfigurationKey: clusterConfiguration})
	return c
}

// ConfigMap implements Cluster.
func (c *MemoryCluster) ConfigMap(_ context.Context, name string) (map[string]string, error) {
	value, _ := c.configMaps.Load(name)
	data, _ := value.(map[string]string)
	return data, nil
}

// SetConfigMap implements Cluster.
func (c *MemoryCluster) SetConfigMap(_ context.Context, name string, data map[string]string) error {
	c.configMaps.Store(name, data)
	return nil
}

// Report implements Cluster.
func (*MemoryCluster) Report(context.Context, Status) error { return nil }

// UpgradeKubeProxy implements Cluster.
func (*MemoryCluster) UpgradeKubeProxy(context.Context, string) error { return nil }

const (
	kubeadmConfigMap        = "kubeadm-config"
	clusterConfigurationKey = "ClusterConfiguration"
)

// clusterConfiguration is what the pretend kubeadm heeds of its configuration.
type clusterConfiguration struct {
	APIVersion        string
	KubernetesVersion string
	ImageRepository   string
	FeatureGates      map[string]bool
	DNS               imageOverride
	Etcd              struct {
		Local    imageOverride
		External map[string]any
	}

	APIServer                 struct{ CertSANs []string }
	CertificateValidityPeriod string

	text string
}

type imageOverride struct{ ImageRepository, ImageTag string }

func parseClusterConfiguration(text string) (clusterConfiguration, error) {
	config := clusterConfiguration{text: text}
	return config, errors.Wrap(yaml.Unmarshal([]byte(text), &config), "failed to decode cluster configuration data")
}

func (m *Machine) clusterConfiguration(ctx context.Context) (clusterConfiguration, error) {
	data, err := m.options.Cluster.ConfigMap(ctx, kubeadmConfigMap)
	if err != nil {
		return clusterConfiguration{}, errors.Wrap(err, "unable to fetch the kubeadm-config ConfigMap")
	}
	return parseClusterConfiguration(data[clusterConfigurationKey])
}

// removedGates maps kubeadm's feature gates to the minor that first rejects them.
var removedGates = map[string]uint64{"EtcdLearnerMode": 33, "ControlPlaneKubeletLocalMode": 36, "PublicKeysECDSA": 37}

func (c clusterConfiguration) validate(kubeadm version.Version) error {
	if old := strings.HasSuffix(c.APIVersion, "/v1beta3"); (old && kubeadm.Minor() >= 37) || (!old && kubeadm.Minor() < 31) {
		return errors.Errorf("this kubeadm does not know the API version %q", c.APIVersion)
	}
	var invalid []string
	for _, gate := range slices.Sorted(maps.Keys(c.FeatureGates)) {
		if minor, removed := removedGates[gate]; removed && kubeadm.Minor() >= minor {
			invalid = append(invalid, "featureGates: Invalid value: "+gate+" is not a valid feature name")
		}
	}
	if len(invalid) > 0 {
		return errors.New(strings.Join(invalid, ", "))
	}
	_, err := version.Parse(c.KubernetesVersion)
	return errors.Wrap(err, "could not fetch a Kubernetes version from the internet")
}

func (c clusterConfiguration) image(name string, override imageOverride, tag string) string {
	return cmp.Or(override.ImageRepository, c.ImageRepository, "registry.k8s.io") + "/" + name + ":" + cmp.Or(override.ImageTag, tag)
}

func (c clusterConfiguration) kubernetesImage(name string) string {
	return c.image(name, imageOverride{}, strings.ReplaceAll(c.KubernetesVersion, "+", "_"))
}

func (c clusterConfiguration) staticPodImages() map[string]string {
	images := map[string]string{}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		images[name] = c.kubernetesImage(name)
	}
	if c.Etcd.External == nil {
		images["etcd"] = c.image("etcd", c.Etcd.Local, etcdTag(c.KubernetesVersion))
	}
	return images
}

// coreDNSImage has a tag of its own for each minor after 1.34, which is not the real one.
func (c clusterConfiguration) coreDNSImage() string {
	v, _ := version.Parse(c.KubernetesVersion)
	return c.image("coredns", c.DNS, fmt.Sprintf("v1.%d.1", max(v.Minor(), 34)-22))
}

func (c clusterConfiguration) images() []string {
	images := []string{c.kubernetesImage("kube-proxy"), c.coreDNSImage(), c.image("pause", imageOverride{}, "3.10")}
	for _, image := range c.staticPodImages() {
		images = append(images, image)
	}
	return images
}

func versionOf(image string) string {
	return strings.ReplaceAll(image[strings.LastIndex(image, ":")+1:], "_", "+")
}
