package main

// Our own kinds.
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=clusterupgrades;machineupgrades;hookruns,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=clusterupgrades/status;machineupgrades/status;hookruns/status,verbs=update
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=pinnedpolicies,verbs=get;create;delete
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=upgradepolicies;releasecatalogs,verbs=list;watch
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=upgradepolicies/status;releasecatalogs/status,verbs=update
//
// The hold and the hand-back. The manager can neither create nor delete any of these.
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines;machinesets;machinedeployments,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=kubeadmcontrolplanes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=kubeadmconfigs,verbs=list;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinepools;machinedrainrules,verbs=list
//
// The annotation on any provider's cluster, and the machines and templates that KCP's up-to-date check reads.
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get
//
// What a ClusterClass would make of a version, and the templates for its new machine images.
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusterclasses,verbs=get
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=kubeadmcontrolplanetemplates,verbs=get
// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=kubeadmconfigtemplates,verbs=get
// +kubebuilder:rbac:groups=runtime.cluster.x-k8s.io,resources=extensionconfigs,verbs=get;list
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=create
//
// Cluster API's version.
// +kubebuilder:rbac:groups=clusterctl.cluster.x-k8s.io,resources=providers,verbs=list
//
// Credentials, kubeconfigs and etcd CAs, each read by name and never cached.
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get
//
// The label with which a policy's credentials go along in a move. config/guard/secrets.yaml refuses any other change.
// +kubebuilder:rbac:groups="",resources=secrets,verbs=patch
//
// Events, the diagnostics endpoint's authorisation, and leader election.
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=capi-inplace-system,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups="",namespace=capi-inplace-system,resources=events,verbs=create;patch
