package workload

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestOnlyAnAddOnFromKubeadmsRepositoryIsKubeadms(t *testing.T) {
	for _, c := range []struct {
		config, image string
		kubeadms      bool
	}{
		{"", "registry.k8s.io/coredns/coredns:v1.12.0", true},
		{"imageRepository: mirror.example:5000/k8s", "mirror.example:5000/k8s/coredns:v1.12.0@sha256:00", true},
		{"imageRepository: mirror.example\ndns: {imageRepository: dns.example}", "dns.example/coredns:v1.12.0", true},
		{"", "docker.io/coredns/coredns:1.12.0", false},
		{"imageRepository: mirror.example", "registry.k8s.io/coredns/coredns:v1.12.0", false},
	} {
		coreDNS := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns"}}
		coreDNS.Spec.Template.Spec.Containers = []corev1.Container{{Name: "coredns", Image: c.image}}
		cluster := &Cluster{client: fake.NewClientBuilder().WithObjects(coreDNS, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
			Data:       map[string]string{clusterConfigurationKey: "kind: ClusterConfiguration\n" + c.config},
		}).Build()}

		want := &State{Nodes: map[string]Node{}, ReplacedAddOns: map[string]string{"Deployment/coredns": c.image}}
		if c.kubeadms {
			want.CoreDNSImage, want.ReplacedAddOns = c.image, map[string]string{}
		}
		NewWithT(t).Expect(cluster.Observe(t.Context(), nil, nil)).To(Equal(want), c.config)
	}
}
