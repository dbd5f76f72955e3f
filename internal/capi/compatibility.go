package capi

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// The minors of Cluster API v1 that the manager works with, and has been tested with.
const oldestMinor, newestTestedMinor = 12, 14

// CheckCompatibility returns an error if the installed Cluster API is too old, and otherwise what deserves a warning.
func CheckCompatibility(ctx context.Context, c client.Reader) (warnings []string, err error) {
	tooOld := func(what string) error {
		return errors.Errorf("%s, and the manager needs Cluster API v1.%d or later; upgrade Cluster API first", what, oldestMinor)
	}
	machines := &apiextensionsv1.CustomResourceDefinition{}
	switch err := c.Get(ctx, client.ObjectKey{Name: "machines." + clusterv1.GroupVersion.Group}, machines); {
	case apierrors.IsNotFound(err):
		return nil, errors.New("this cluster has no Cluster API; install it first")
	case err != nil:
		return nil, errors.Wrap(err, "reading the definition of Machines")
	case !sinceOldestMinor(machines):
		return nil, tooOld("the installed definition of Machines is older than v1.12")
	}

	// Only clusterctl keeps a record of what it has installed.
	var inventory clusterctlv1.ProviderList
	if err := c.List(ctx, &inventory); err != nil && !meta.IsNoMatchError(err) {
		return nil, errors.Wrap(err, "reading clusterctl's inventory")
	}
	known := false
	for _, provider := range inventory.Items {
		installed, err := version.Parse(provider.Version)
		if err != nil || (provider.ProviderName != "cluster-api" && provider.ProviderName != "kubeadm") {
			continue
		}
		known = true
		switch what := "the provider " + provider.Name + " is at " + provider.Version; {
		case installed.Major() == 1 && installed.Minor() < oldestMinor:
			return nil, tooOld(what)
		case installed.Major() > 1 || installed.Minor() > newestTestedMinor:
			warnings = append(warnings, what+", which is newer than any that this manager was tested with")
		}
	}
	if !known {
		warnings = append(warnings, "clusterctl has no record of Cluster API's version, so it may be newer than any that this manager was tested with")
	}
	return warnings, nil
}

// sinceOldestMinor goes by the API: v1.11 brought v1beta2, and v1.12 a Machine's taints.
func sinceOldestMinor(machines *apiextensionsv1.CustomResourceDefinition) bool {
	return slices.ContainsFunc(machines.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		if v.Name != clusterv1.GroupVersion.Version || !v.Served || v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
			return false
		}
		_, hasTaints := v.Schema.OpenAPIV3Schema.Properties["spec"].Properties["taints"]
		return hasTaints
	})
}
