package steps

import (
	"context"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

var pullRetries = retries{attempts: 3, pause: 2 * time.Second}

// pullImages pulls the images that the node lacks. "kubeadm config images pull" would insist on a registry
// even for those that a site has loaded by hand, and cannot pull a worker's alone.
func (w *Work) pullImages(ctx context.Context) (err error) {
	var images []string
	if w.job.Role == job.ControlPlane {
		if images, err = w.controlPlaneImages(ctx); err != nil {
			return err
		}
	}
	return w.pull(ctx, slices.Concat(images, w.job.Kubeadm.Images)...)
}

func (w *Work) pull(ctx context.Context, images ...string) error {
	runtime, _, err := w.node.Runtime(ctx)
	if err != nil {
		return err
	}
	defer runtime.Close()
	for _, image := range images {
		err := w.retry(ctx, pullRetries, func() error {
			if present, err := runtime.Image(ctx, image); present != nil || err != nil {
				return err
			}
			w.log.Printf("Pulling %s", image)
			return runtime.Pull(ctx, image)
		})
		if err != nil {
			return failure.Classify(job.ImagePullFailed, err)
		}
	}
	return nil
}

// etcdImages returns the one in the node's manifest and the one that the new kubeadm wants. Both are "" if the node
// runs no member, and the second if kubeadm takes etcd for external.
func (w *Work) etcdImages(ctx context.Context) (installed, wanted string, _ error) {
	if member, err := w.node.EtcdMember(); member == nil {
		return "", "", err
	}
	manifest, err := host.ReadFile(w.host, node.ManifestPath(node.Etcd))
	if err != nil {
		return "", "", err
	}
	images, err := w.controlPlaneImages(ctx)
	return node.ImageIn(manifest, node.Etcd), imageOf(node.Etcd, images), err
}

// imageOf returns "" if the component has none among them.
func imageOf(component string, images []string) string {
	if i := slices.IndexFunc(images, func(image string) bool { return strings.Contains(image, "/"+component+":") }); i >= 0 {
		return images[i]
	}
	return ""
}

// controlPlaneImages asks the new kubeadm which images it will want for this cluster.
func (w *Work) controlPlaneImages(ctx context.Context) ([]string, error) {
	if images := w.images[w.job.Version]; images != nil {
		return images, nil
	}
	cluster, err := w.clusterConfiguration(ctx)
	if err != nil {
		return nil, err
	}
	return w.listImages(ctx, w.imagesConfiguration(cluster))
}

func (w *Work) clusterConfiguration(ctx context.Context) (cluster map[string]any, err error) {
	err = w.retry(ctx, clusterRetries, func() (err error) {
		cluster, err = w.node.ClusterConfiguration(ctx)
		return err
	})
	return cluster, err
}

// listImages fails with the reason KubeadmFailed if the new kubeadm rejects the configuration.
func (w *Work) listImages(ctx context.Context, cluster map[string]any) ([]string, error) {
	runtime, runtimeEndpoint, err := w.node.Runtime(ctx)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	config, err := w.configurationFile(cluster, runtimeEndpoint)
	if err != nil {
		return nil, err
	}
	file, err := w.writeScratch("kubeadm.yaml", config)
	if err != nil {
		return nil, err
	}
	out, err := host.Output(ctx, w.host, w.stagedPath(node.Kubeadm), "config", "images", "list", "--config="+file)
	if err != nil {
		return nil, failure.Classify(job.KubeadmFailed, err)
	}
	w.images[w.job.Version] = strings.Fields(out)
	return w.images[w.job.Version], nil
}

// imagesConfiguration keeps of the cluster's configuration only what decides on images. The rest may hold what
// the new kubeadm rejects and the manager removes later, such as a feature gate.
func (w *Work) imagesConfiguration(cluster map[string]any) map[string]any {
	// Staging runs ahead of the hops, so the cluster's own API version may be one that this kubeadm has dropped.
	// The fields that are kept are spelt alike in both.
	apiVersion := "kubeadm.k8s.io/v1beta4"
	if w.target.Minor() < firstMinorWithV1beta4 {
		apiVersion = "kubeadm.k8s.io/v1beta3"
	}
	kept := pick(cluster, "imageRepository", "dns", "proxy")
	if etcd, ok := cluster["etcd"].(map[string]any); ok {
		keptEtcd := pick(etcd, "external")
		if local, ok := etcd["local"].(map[string]any); ok {
			keptEtcd["local"] = pick(local, "imageRepository", "imageTag")
		}
		kept["etcd"] = keptEtcd
	}
	kept["apiVersion"], kept["kind"] = apiVersion, "ClusterConfiguration"
	return kept
}

// configurationFile is one for kubeadm's --config.
func (w *Work) configurationFile(cluster map[string]any, runtimeEndpoint string) ([]byte, error) {
	// Without an exact version, kubeadm asks the internet for the newest.
	cluster["kubernetesVersion"] = w.job.Version
	clusterYAML, err := yaml.Marshal(cluster)
	if err != nil {
		return nil, err
	}
	// kubeadm would otherwise guess both, and fail on a host with two runtimes or without a default route.
	// The address is one reserved for examples; nothing connects to it.
	initYAML, err := yaml.Marshal(map[string]any{
		"apiVersion":       cluster["apiVersion"],
		"kind":             "InitConfiguration",
		"nodeRegistration": map[string]any{"name": w.job.NodeName, "criSocket": runtimeEndpoint},
		"localAPIEndpoint": map[string]any{"advertiseAddress": "192.0.2.1"},
	})
	return []byte(string(clusterYAML) + "---\n" + string(initYAML)), err
}

func pick(from map[string]any, keys ...string) map[string]any {
	picked := map[string]any{}
	for _, key := range keys {
		if value, ok := from[key]; ok {
			picked[key] = value
		}
	}
	return picked
}
