//go:build e2e && e2efull

package release

import (
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// issueCertificates stands in for cert-manager, of which the site has only the CRDs. Cluster API's webhooks need
// certificates; the product has none.
func (s *site) issueCertificates(t *testing.T) {
	t.Helper()
	g := NewWithT(t)
	certificates := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "cert-manager.io/v1", "kind": "CertificateList"}}
	g.Expect(s.client.List(t.Context(), certificates)).To(Succeed())
	issued := map[string][]byte{}
	for _, certificate := range certificates.Items {
		if certificate.GetNamespace() == "cert-manager-test" {
			continue // clusterctl's probe, in a namespace on its way out.
		}
		names, _, err := unstructured.NestedStringSlice(certificate.Object, "spec", "dnsNames")
		g.Expect(err).NotTo(HaveOccurred())
		secret, _, err := unstructured.NestedString(certificate.Object, "spec", "secretName")
		g.Expect(err).NotTo(HaveOccurred())
		certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(names[0], nil, names[1:])
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(s.client.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: certificate.GetNamespace(), Name: secret},
			Type:       corev1.SecretTypeTLS,
			Data:       map[string][]byte{corev1.TLSCertKey: certPEM, corev1.TLSPrivateKeyKey: keyPEM},
		})).To(Succeed())
		issued[client.ObjectKeyFromObject(&certificate).String()] = certPEM
	}
	s.injectAuthorities(t, issued)
}

// injectAuthorities makes the API server trust the webhooks. issued is by the Certificate's namespace/name.
func (s *site) injectAuthorities(t *testing.T, issued map[string][]byte) {
	t.Helper()
	g := NewWithT(t)
	for _, list := range []client.ObjectList{
		&apiextensionsv1.CustomResourceDefinitionList{},
		&admissionv1.MutatingWebhookConfigurationList{},
		&admissionv1.ValidatingWebhookConfigurationList{},
	} {
		g.Expect(s.client.List(t.Context(), list)).To(Succeed())
		g.Expect(meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			authority, wanted := issued[object.GetAnnotations()["cert-manager.io/inject-ca-from"]]
			if !wanted {
				return nil
			}
			patch := client.MergeFrom(object.DeepCopyObject().(client.Object))
			trust(object, authority)
			return s.client.Patch(t.Context(), object, patch)
		})).To(Succeed())
	}
}

func trust(object client.Object, authority []byte) {
	switch object := object.(type) {
	case *apiextensionsv1.CustomResourceDefinition:
		if webhook := object.Spec.Conversion.Webhook; webhook != nil {
			webhook.ClientConfig.CABundle = authority
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range object.Webhooks {
			object.Webhooks[i].ClientConfig.CABundle = authority
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range object.Webhooks {
			object.Webhooks[i].ClientConfig.CABundle = authority
		}
	}
}
