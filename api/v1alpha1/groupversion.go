// Package v1alpha1 holds the kinds, annotations and conditions of inplace.cluster.x-k8s.io/v1alpha1.
//
// +kubebuilder:object:generate=true
// +groupName=inplace.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "inplace.cluster.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ClusterUpgrade{}, &ClusterUpgradeList{},
		&MachineUpgrade{}, &MachineUpgradeList{},
		&HookRun{}, &HookRunList{},
		&PinnedPolicy{}, &PinnedPolicyList{},
		&UpgradePolicy{}, &UpgradePolicyList{},
		&ReleaseCatalog{}, &ReleaseCatalogList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
