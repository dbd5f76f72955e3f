package workload

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	kubeadmtypes "sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Settings is what kubeadm goes by when it upgrades the control plane.
type Settings struct {
	// Configuration is the one in kubeadm's ConfigMap, which may differ from the KubeadmControlPlane's.
	Configuration bootstrapv1.ClusterConfiguration

	// DNSImages has the first image of each Deployment that has CoreDNS's label.
	DNSImages []string

	// Corefile is nil if there is none in the ConfigMap coredns.
	Corefile *string

	// BesideCorefile are that ConfigMap's other keys, apart from the backup.
	BesideCorefile []string
}

// ObserveSettings reads them.
func (w *Cluster) ObserveSettings(ctx context.Context) (*Settings, error) {
	config, err := w.readKubeadmConfig(ctx)
	if err != nil {
		return nil, err
	}
	typed, _, err := kubeadmtypes.UnmarshalClusterConfiguration(config.configMap.Data[clusterConfigurationKey])
	if err != nil {
		return nil, errors.Wrap(err, "reading the ClusterConfiguration in ConfigMap kube-system/kubeadm-config")
	}
	settings := &Settings{Configuration: *typed}

	var deployments appsv1.DeploymentList
	if err := w.client.List(ctx, &deployments, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{"k8s-app": "kube-dns"}); err != nil {
		return nil, errors.Wrap(err, "listing the Deployments of CoreDNS")
	}
	for i := range deployments.Items {
		settings.DNSImages = append(settings.DNSImages, deployments.Items[i].Spec.Template.Spec.Containers[0].Image)
	}
	var coreDNS corev1.ConfigMap
	if err := w.client.Get(ctx, systemObject("coredns"), &coreDNS); client.IgnoreNotFound(err) != nil {
		return nil, errors.Wrap(err, "reading ConfigMap kube-system/coredns")
	}
	if corefile, found := coreDNS.Data["Corefile"]; found {
		settings.Corefile = &corefile
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(coreDNS.Data)), maps.Keys(coreDNS.BinaryData))
	settings.BesideCorefile = slices.DeleteFunc(keys, func(key string) bool { return key == "Corefile" || key == "Corefile-backup" })
	slices.Sort(settings.BesideCorefile)
	return settings, nil
}
