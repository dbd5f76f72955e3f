package v1alpha1

// What users set.
const (
	// VersionAnnotation, on a Cluster or its infrastructure cluster, requests an upgrade to the version that
	// it holds. Removing or changing it cancels that upgrade. It is removed on success.
	VersionAnnotation = "inplace.cluster.x-k8s.io/version"

	// AllowRolloutAnnotation lets through a write that the ReservedLabel or the HandedBackLabel would have refused,
	// if that same write gives it a new value.
	AllowRolloutAnnotation = "inplace.cluster.x-k8s.io/allow-rollout"

	// ApprovedLabel, on a Machine, approves its upgrade to the version that it holds, with "_" for "+". The
	// requested version approves the hops on the way too.
	ApprovedLabel = "inplace.cluster.x-k8s.io/approved"

	// CredentialsLabel must be "true" on every Secret that an UpgradePolicy names.
	CredentialsLabel = "inplace.cluster.x-k8s.io/credentials"
)

// What the manager sets and leaves in place.
const (
	// HostKeyAnnotation, on a Machine, is the SSH host key that it showed at first contact. It lives on the
	// Machine so that it ends with the Machine: a reinstalled host at the same address starts afresh.
	HostKeyAnnotation = "inplace.cluster.x-k8s.io/ssh-host-key"

	// StartedVersionAnnotation and StartedPolicyAnnotation, on a ClusterUpgrade, are the version and the policy
	// (as namespace/name, or empty for the defaults) with which changes began. Neither is chosen again.
	StartedVersionAnnotation = "inplace.cluster.x-k8s.io/started-version"
	StartedPolicyAnnotation  = "inplace.cluster.x-k8s.io/started-policy"

	// StartedViaAnnotation, beside them, has the versions at which the control plane stops on its way, with commas.
	StartedViaAnnotation = "inplace.cluster.x-k8s.io/started-via"

	// HandedBackLabel, on a pool or on a Cluster with a topology, is the version that the latest hand-back wrote, as
	// far as a label can hold it. A write that would take the object back below it is refused.
	HandedBackLabel = "inplace.cluster.x-k8s.io/handed-back"

	// PreviousVersionAnnotation and PreviousTemplateAnnotation are what that hand-back replaced: the version, and the
	// name of the infrastructure template if it swapped that. A write that would bring either back is refused too.
	PreviousVersionAnnotation  = "inplace.cluster.x-k8s.io/previous-version"
	PreviousTemplateAnnotation = "inplace.cluster.x-k8s.io/previous-template"

	// SavedStatusAnnotation, on a ClusterUpgrade or MachineUpgrade, is a bounded copy of its status, which clusterctl
	// move would drop. It is there once the upgrade has ended, and on an unfinished ClusterUpgrade while that can be moved.
	SavedStatusAnnotation = "inplace.cluster.x-k8s.io/saved-status"

	// SoftwareAnnotation, on a Machine or a pool, is a digest of the catalog's software that it was last brought to.
	// Without it, the next request asks the node again.
	SoftwareAnnotation = "inplace.cluster.x-k8s.io/software"

	// CertificatesAnnotation, on a control-plane Machine, is what its certificates were when they were last read, as
	// JSON. Removing it has them read again, if the Cluster's policy has certificates.
	CertificatesAnnotation = "inplace.cluster.x-k8s.io/certificates"

	// SANsAnnotation, on a KubeadmControlPlane, lists the certSANs that a policy has added, with commas. While it is
	// there, a write that would change the certSANs is refused.
	SANsAnnotation = "inplace.cluster.x-k8s.io/api-server-sans"

	// UpkeepLabel is on a ClusterUpgrade that the manager has made for certificates, or for a Machine that has joined.
	// Its value is a digest of what was due.
	UpkeepLabel = "inplace.cluster.x-k8s.io/upkeep"

	// UpkeepPostponedAnnotation, on a Cluster, is the time before which no such ClusterUpgrade is made. Cancelling one
	// sets it a day ahead.
	UpkeepPostponedAnnotation = "inplace.cluster.x-k8s.io/upkeep-postponed-until"

	// FromAnnotationLabel is "true" on a ClusterUpgrade that was made from the VersionAnnotation.
	FromAnnotationLabel = "inplace.cluster.x-k8s.io/from-annotation"

	// FromPluginLabel is "true" on a ClusterUpgrade that the plugin has made. Without it, the record is never pruned.
	FromPluginLabel = "inplace.cluster.x-k8s.io/from-plugin"
)

// What the manager sets for a while.
const (
	// ClaimAnnotation, on a Cluster, names the one ClusterUpgrade that may work on it or, as Machine:<name>, the
	// Machine whose turn it is under Cluster API's hooks.
	ClaimAnnotation = "inplace.cluster.x-k8s.io/upgrade"

	// ReservedLabel, on a pool or on a Cluster with a topology, says that it awaits its hand-back. Until then others
	// cannot change its version or templates.
	ReservedLabel = "inplace.cluster.x-k8s.io/reserved"

	// GuardLabel, on a Cluster, arms the admission policy that keeps its Machines from being created or deleted.
	GuardLabel = "inplace.cluster.x-k8s.io/guard"

	// HoldStateAnnotation, on a Cluster, is Armed, Paused or Released. Paused records that spec.paused is ours.
	HoldStateAnnotation = "inplace.cluster.x-k8s.io/hold-state"
	// HoldSinceAnnotation is when the hold entered that state.
	HoldSinceAnnotation = "inplace.cluster.x-k8s.io/hold-since"
	// HoldPoolAnnotation is the pool for which the Cluster is held, as Kind/name.
	HoldPoolAnnotation = "inplace.cluster.x-k8s.io/hold-pool"
	// HoldVersionAnnotation is the version at which that pool will be handed back.
	HoldVersionAnnotation = "inplace.cluster.x-k8s.io/hold-version"

	// ShieldAnnotation, on a Machine, records that its skip-remediation annotation is ours.
	ShieldAnnotation = "inplace.cluster.x-k8s.io/shielded"

	// UnfinishedAnnotation, on a Machine, is the version of an upgrade that failed after it had changed the node, or
	// "Maintenance" if that was to keep its version.
	// It outlives that MachineUpgrade, and so do the shield and the cordon, until another succeeds.
	UnfinishedAnnotation = "inplace.cluster.x-k8s.io/unfinished"

	// WakeAnnotation, on a Machine, is when it was last written only so that Cluster API would look at it.
	WakeAnnotation = "inplace.cluster.x-k8s.io/woken"

	// CordonAnnotation, on a Node, records that its cordon is ours.
	CordonAnnotation = "inplace.cluster.x-k8s.io/cordoned"

	// ScaleDownAnnotation, on a Node, records that the cluster autoscaler's scale-down-disabled annotation is ours.
	// It holds the value that ours replaced, if any.
	ScaleDownAnnotation = "inplace.cluster.x-k8s.io/scale-down-disabled"

	// Finalizer is on a ClusterUpgrade or MachineUpgrade while it has marks to remove or a node to finish.
	Finalizer = "inplace.cluster.x-k8s.io/marks"
)
