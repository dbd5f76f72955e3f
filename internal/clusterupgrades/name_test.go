package clusterupgrades

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestEveryRequestGetsAValidName(t *testing.T) {
	existing := []inplacev1.ClusterUpgrade{
		{ObjectMeta: metav1.ObjectMeta{Name: "prod-v1.33.4"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "prod-v1.33.4-2"}},
	}
	for requested, want := range map[string]string{
		"v1.34.3":          "prod-v1.34.3",
		"v1.34.3+Vendor.1": "prod-v1.34.3-vendor.1",
		"v1.33.4":          "prod-v1.33.4-3",
		"v1.34.3-x-":       "prod-invalid",
		"v1.34":            "prod-v1.34",
		"banana":           "prod-invalid",
		"../x y":           "prod-invalid",
		"":                 "prod-invalid",
	} {
		if got := FreeName("prod", requested, existing); got != want {
			t.Errorf("FreeName(%q) = %q, want %q", requested, got, want)
		}
	}
}
