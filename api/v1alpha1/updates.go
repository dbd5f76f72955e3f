package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UpdateRule says where pools of some versions can go.
type UpdateRule struct {
	// from is a constraint on a pool's version, such as "1.34.*" or ">=1.33.2 <1.34". A vendor's build counts as its
	// release. An alpha, a beta or a release candidate is matched only by its own full version.
	// +required
	// +kubebuilder:validation:MaxLength=256
	From string `json:"from"`

	// to is one of the catalog's releases. A pool that has it, or a later patch, is left alone.
	// +required
	To FullVersion `json:"to"`

	// automatic has the manager update the ControlPlane, or the ControlPlaneAndWorkers, of each Cluster whose policy
	// sets autoUpdate. Without it, the update is only shown.
	// +optional
	Automatic Automatic `json:"automatic,omitempty"`
}

// Automatic is the part of a Cluster that a rule updates unasked.
//
// +kubebuilder:validation:Enum=ControlPlane;ControlPlaneAndWorkers
type Automatic string

const (
	// AutomaticControlPlane leaves the workers to a request.
	AutomaticControlPlane Automatic = "ControlPlane"
	// AutomaticControlPlaneAndWorkers has each worker pool that the rule matches follow the control plane.
	AutomaticControlPlaneAndWorkers Automatic = "ControlPlaneAndWorkers"
)

// AppliedRule is a rule as it was when it made a ClusterUpgrade.
type AppliedRule struct {
	// catalog is the rule's ReleaseCatalog, as namespace/name.
	// +required
	// +kubebuilder:validation:MaxLength=317
	Catalog string `json:"catalog"`

	UpdateRule `json:",inline"`
}

// ReleaseCatalogStatus is what the manager makes of a catalog.
type ReleaseCatalogStatus struct {
	// conditions are Valid, which names the rules that update no Cluster because of a mistake, and Stalled, which names
	// the ClusterUpgrades that keep a rule from spreading.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The marks of automatic updates.
const (
	// FromRuleLabel is "true" on a ClusterUpgrade that an UpdateRule has made.
	FromRuleLabel = "inplace.cluster.x-k8s.io/from-rule"

	// DeclinedUpdatesAnnotation, on a Cluster, has the versions to which no rule takes it, with commas. The manager
	// adds that of an automatic update which was cancelled or abandoned, or which skipped a Machine. Taking a version
	// out asks for its update again.
	DeclinedUpdatesAnnotation = "inplace.cluster.x-k8s.io/declined-updates"

	// RuleFinalizer keeps a rule's ClusterUpgrade until it has succeeded or its version is among the declined.
	RuleFinalizer = "inplace.cluster.x-k8s.io/rule"
)
