package main

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestOwnImage(t *testing.T) {
	pod := func(name string, containers ...corev1.Container) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ours", Name: name}, Spec: corev1.PodSpec{Containers: containers}}
	}
	sidecar := corev1.Container{Name: "proxy", Image: "mesh.example/proxy:v1"}
	g, c := NewWithT(t), fake.NewFakeClient(
		pod("meshed", sidecar, corev1.Container{Name: "manager", Image: "mirror.example/inplace:v1"}),
		pod("renamed", sidecar))
	imageIn := func(pod string) (string, error) {
		t.Setenv("POD_NAMESPACE", "ours")
		t.Setenv("POD_NAME", pod)
		return ownImage(t.Context(), c)
	}

	g.Expect(imageIn("meshed")).To(Equal("mirror.example/inplace:v1"))
	g.Expect(imageIn("")).To(BeEmpty(), "outside a pod, and not built as a release")
	g.Expect(imageIn("renamed")).Error().To(MatchError(ContainSubstring(`no container "manager"`)))
	g.Expect(imageIn("gone")).Error().To(MatchError(ContainSubstring("Pod ours/gone")))
}
