package capi

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestCompatibility(t *testing.T) {
	machines := func(version, field string) client.Object {
		type fields = map[string]apiextensionsv1.JSONSchemaProps
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "machines.cluster.x-k8s.io"}}
		crd.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Name: version, Served: true, Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Properties: fields{"spec": {Properties: fields{field: {}}}}},
		}}}
		return crd
	}
	provider := func(name, version string) client.Object {
		return &clusterctlv1.Provider{ObjectMeta: metav1.ObjectMeta{Name: name}, ProviderName: name, Version: version}
	}
	recent := machines("v1beta2", "taints")
	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(apiextensionsv1.AddToScheme, clusterctlv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}

	for name, test := range map[string]struct {
		installed []client.Object
		stops     bool
		says      string
	}{
		"nothing":                 {nil, true, "no Cluster API"},
		"the API of v1.10":        {[]client.Object{machines("v1beta1", "version")}, true, "needs Cluster API v1.12"},
		"the API of v1.11":        {[]client.Object{machines("v1beta2", "version")}, true, "needs Cluster API v1.12"},
		"an old provider":         {[]client.Object{recent, provider("cluster-api", "v1.14.2"), provider("kubeadm", "v1.11.3")}, true, "kubeadm is at v1.11.3"},
		"a tested version":        {[]client.Object{recent, provider("cluster-api", "v1.13.6"), provider("metal3", "v1.9.0")}, false, "[] <nil>"},
		"a later patch":           {[]client.Object{recent, provider("cluster-api", "v1.14.9")}, false, "[] <nil>"},
		"a later minor":           {[]client.Object{recent, provider("cluster-api", "v1.15.0-rc.1")}, false, "newer than any"},
		"nothing from clusterctl": {[]client.Object{recent}, false, "no record"},
	} {
		warnings, err := CheckCompatibility(t.Context(), fake.NewClientBuilder().WithScheme(scheme).WithObjects(test.installed...).Build())
		if said := fmt.Sprint(warnings, err); (err != nil) != test.stops || !strings.Contains(said, test.says) {
			t.Errorf("with %s it says %s, want %q", name, said, test.says)
		}
	}
}
