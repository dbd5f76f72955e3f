package sim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	system    = metav1.NamespaceSystem
	kubeProxy = "kube-proxy"
)

// workload does in a cluster's API what kubeadm and the kubelets would. It implements pretend.Cluster.
type workload struct {
	kubernetes.Interface
}

func (w workload) awaitReady(ctx context.Context, apiServer *process.Process) error {
	var obstacle error
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if obstacle = w.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); obstacle == nil {
			_, obstacle = w.CoreV1().Namespaces().Get(ctx, system, metav1.GetOptions{})
		}
		return obstacle == nil, apiServer.Err()
	})
	return errors.Wrapf(err, "the API server did not become ready (%v)", obstacle)
}

// install creates what "kubeadm init" leaves and others look for. There is no CoreDNS.
func (w workload) install(ctx context.Context, clusterConfiguration, version string) error {
	for name, data := range map[string]map[string]string{
		"kubeadm-config": {"ClusterConfiguration": clusterConfiguration},
		"kubelet-config": {"kubelet": "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncgroupDriver: systemd\n"},
	} {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
		if _, err := w.CoreV1().ConfigMaps(system).Create(ctx, configMap, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
			return errors.Wrapf(err, "failed to create ConfigMap %s", name)
		}
	}

	var config struct{ ImageRepository string }
	if err := yaml.Unmarshal([]byte(clusterConfiguration), &config); err != nil {
		return errors.Wrap(err, "failed to read the ClusterConfiguration")
	}
	image := cmp.Or(config.ImageRepository, "registry.k8s.io") + "/kube-proxy:" + strings.ReplaceAll(version, "+", "_")
	labels := map[string]string{"k8s-app": kubeProxy}
	_, err := w.AppsV1().DaemonSets(system).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: kubeProxy, Labels: labels},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: kubeProxy, Image: image}}},
			},
		},
	}, metav1.CreateOptions{})
	return errors.Wrap(client.IgnoreAlreadyExists(err), "failed to create kube-proxy")
}

func (w workload) ConfigMap(ctx context.Context, name string) (map[string]string, error) {
	configMap, err := w.CoreV1().ConfigMaps(system).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return configMap.Data, nil
}

func (w workload) SetConfigMap(ctx context.Context, name string, data map[string]string) error {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	_, err := w.CoreV1().ConfigMaps(system).Update(ctx, configMap, metav1.UpdateOptions{})
	return err
}

func (w workload) UpgradeKubeProxy(ctx context.Context, image string) error {
	apiServers, err := w.CoreV1().Pods(system).List(ctx, metav1.ListOptions{LabelSelector: "component=kube-apiserver"})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(apiServers.Items, func(pod corev1.Pod) bool {
		return pod.Spec.Containers[0].Image != apiServers.Items[0].Spec.Containers[0].Image
	}) {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		daemonSet, err := w.AppsV1().DaemonSets(system).Get(ctx, kubeProxy, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil {
			return err
		}
		daemonSet.Spec.Template.Spec.Containers[0].Image = image
		_, err = w.AppsV1().DaemonSets(system).Update(ctx, daemonSet, metav1.UpdateOptions{})
		return err
	})
}
