//go:build bench

package standin

import (
	"fmt"
	"runtime"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

var components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// imagesOnANode are most of a real Node's size.
const imagesOnANode = 25

// populate gives the cluster what kubeadm leaves, and each worker a pod to evict.
func (s *Site) populate() {
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		s.store.put("namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	s.store.put("configmaps", &corev1.ConfigMap{ObjectMeta: inSystem("kubeadm-config"), Data: kubeadmConfig(s.Version)})
	s.store.put("daemonsets", &appsv1.DaemonSet{ObjectMeta: inSystem("kube-proxy"), Spec: appsv1.DaemonSetSpec{
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: containers("kube-proxy", s.Version)}},
	}})
	pod := func(object metav1.ObjectMeta, program, node string) {
		s.store.put("pods", &corev1.Pod{
			ObjectMeta: object, Spec: corev1.PodSpec{NodeName: node, Containers: containers(program, s.Version)},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	names := s.NodeNames()
	for _, name := range names {
		s.store.put("nodes", newNode(name, s.Version))
	}
	for _, component := range components {
		mirror := inSystem(component + "-" + names[0])
		mirror.Labels, mirror.Annotations = map[string]string{"tier": "control-plane"}, map[string]string{corev1.MirrorPodAnnotationKey: ""}
		pod(mirror, component, names[0])
	}
	for _, name := range names[1:] {
		pod(metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "app-" + name, OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "app", Controller: new(true)},
		}}, "app", name)
	}
}

func newNode(name, version string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: version, OperatingSystem: "linux", Architecture: runtime.GOARCH},
	}}
	for i := range imagesOnANode {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("registry.invalid/app@sha256:%064d", i), fmt.Sprint("registry.invalid/app:", i)},
		})
	}
	return node
}

// showUpgraded makes the changes of kubeadm and the kubelet.
func (s *Site) showUpgraded(j job.Job) {
	edit(s.store, "nodes", "/"+j.NodeName, func(node *corev1.Node) { node.Status.NodeInfo.KubeletVersion = j.Version })
	if j.Role != job.ControlPlane {
		return
	}
	for _, component := range components {
		edit(s.store, "pods", "kube-system/"+component+"-"+j.NodeName, func(pod *corev1.Pod) { pod.Spec.Containers = containers(component, j.Version) })
	}
	edit(s.store, "configmaps", "kube-system/kubeadm-config", func(config *corev1.ConfigMap) { config.Data = kubeadmConfig(j.Version) })
	edit(s.store, "daemonsets", "kube-system/kube-proxy", func(set *appsv1.DaemonSet) {
		set.Spec.Template.Spec.Containers = containers("kube-proxy", j.Version)
	})
}

// Node returns a Node that exists. It must not be changed.
func (s *Site) Node(name string) *corev1.Node { return s.store.get("nodes", "/"+name).(*corev1.Node) }

func kubeadmConfig(version string) map[string]string {
	return map[string]string{"ClusterConfiguration": "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: " + version + "\n"}
}

func containers(program, version string) []corev1.Container {
	return []corev1.Container{{Name: program, Image: "registry.k8s.io/" + program + ":" + version}}
}

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
}
