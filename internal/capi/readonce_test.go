package capi

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestReadOnce(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	key, requests := client.ObjectKey{Namespace: "ns", Name: "same"}, 0
	named := func(kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{"kind": kind}}
	}
	c := ReadOnce(fake.NewClientBuilder().
		WithObjects(&corev1.ConfigMap{ObjectMeta: named("ConfigMap")}, &corev1.Secret{ObjectMeta: named("Secret")}).
		WithInterceptorFuncs(interceptor.Funcs{
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
				requests++
				return c.Get(ctx, key, into, options...)
			},
		}).Build())
	metadataOf := func(kind string) client.Object {
		return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
	}

	for range 3 {
		for kind, objects := range map[string][]client.Object{
			"ConfigMap": {&corev1.ConfigMap{}, metadataOf("ConfigMap")},
			"Secret":    {&corev1.Secret{}, metadataOf("Secret")},
		} {
			for _, object := range objects {
				g.Expect(c.Get(ctx, key, object)).To(Succeed())
				g.Expect(object.GetLabels()).To(HaveKeyWithValue("kind", kind))
				object.GetLabels()["kind"] = "changed by the caller"
			}
		}
	}
	g.Expect(requests).To(Equal(4))

	for range 2 {
		g.Expect(c.Get(ctx, client.ObjectKey{Namespace: "other", Name: key.Name}, &corev1.Secret{})).To(Satisfy(apierrors.IsNotFound))
	}
}
