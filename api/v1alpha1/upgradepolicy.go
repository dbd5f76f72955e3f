package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// UpgradePolicy says how Clusters are upgraded: those of its own namespace or, in the manager's, of any.
// Whoever can write one has root on those Clusters' nodes, since it chooses the binaries that they run.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels={"clusterctl.cluster.x-k8s.io=","clusterctl.cluster.x-k8s.io/move="}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Valid",type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name="SSH user",type=string,JSONPath=`.spec.access.ssh.user`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.source.url`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].message`,priority=1
type UpgradePolicy struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is how to upgrade.
	// +optional
	Spec UpgradePolicySpec `json:"spec,omitempty,omitzero"`

	// status is what the manager makes of the policy.
	// +optional
	Status UpgradePolicyStatus `json:"status,omitempty,omitzero"`
}

// ValidCondition is false on an UpgradePolicy with a mistake that admission cannot see, such as an unknown time
// zone. It says nothing of the Secrets and the catalog that the policy names, which depend on the Cluster.
const ValidCondition = "Valid"

// UpgradePolicyStatus is what the manager makes of a policy.
type UpgradePolicyStatus struct {
	// conditions are Valid.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// UpgradePolicySpec is how to upgrade.
type UpgradePolicySpec struct {
	// clusterSelector chooses Clusters by their labels. Without it, the policy selects every Cluster.
	// +optional
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitempty,omitzero"`

	// access is how nodes are reached.
	// +optional
	Access Access `json:"access,omitempty,omitzero"`

	// source is where nodes download binaries from.
	// +optional
	Source Source `json:"source,omitempty,omitzero"`

	// controlPlane is how control-plane nodes are upgraded.
	// +optional
	ControlPlane ControlPlanePolicy `json:"controlPlane,omitempty,omitzero"`

	// workers is how worker pools are upgraded.
	// +optional
	Workers WorkersPolicy `json:"workers,omitempty,omitzero"`

	// machineTimeout is how long a node may take from the start of its upgrade until it is healthy at the new
	// version. After that it rolls itself back. The default is 20m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms])+$') && duration(self) >= duration('30s') && duration(self) <= duration('24h')",message="must be a duration from 30s to 24h, such as 20m"
	MachineTimeout *metav1.Duration `json:"machineTimeout,omitempty"`

	// maxUnreadyPods keeps further machines from starting while more pods than this are not Ready: a number, or a
	// percentage of the cluster's pods, rounded down. Finished pods do not count. Without it, pods are not looked at.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number from 0, or a percentage from 0% to 100%"
	MaxUnreadyPods *intstr.IntOrString `json:"maxUnreadyPods,omitempty"`

	// drain is when and how pods are moved away from a node.
	// +optional
	Drain DrainPolicy `json:"drain,omitempty,omitzero"`

	// windows are when a worker, or a hop of the control plane, may start. Without any, that is always.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Windows []Window `json:"windows,omitempty"`

	// autoUpdate lets the automatic rules of the Cluster's catalog upgrade it.
	// +optional
	AutoUpdate bool `json:"autoUpdate,omitempty"`

	// hooks run before and after the whole upgrade, each hop and each machine.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Hooks []Hook `json:"hooks,omitempty"`

	// certificates has the control plane's certificates watched and renewed, even if it is empty.
	// +optional
	Certificates *CertificatePolicy `json:"certificates,omitempty"`
}

// ControlPlanePolicy is how control-plane nodes are upgraded.
type ControlPlanePolicy struct {
	// method is OneRestart, the default, or Stock. A node for which OneRestart cannot be shown safe gets Stock,
	// and a finding says why.
	// +optional
	Method Method `json:"method,omitempty"`

	// approval is Automatic, the default, or Manual. It is asked for before each hop, and not inside one.
	// +optional
	Approval Approval `json:"approval,omitempty"`
}

// Method is the order in which a control-plane node is upgraded. Both leave the node in the same state.
//
// +kubebuilder:validation:Enum=OneRestart;Stock
type Method string

const (
	// MethodOneRestart restarts the components and the kubelet together, and then lets kubeadm finish.
	MethodOneRestart Method = "OneRestart"
	// MethodStock is the procedure that kubeadm documents: one component after another, and then the kubelet.
	MethodStock Method = "Stock"
)

// WorkersPolicy is how worker pools are upgraded.
type WorkersPolicy struct {
	Pace `json:",inline"`

	// approval is Automatic, the default, or Manual.
	// +optional
	Approval Approval `json:"approval,omitempty"`

	// pools gives some pools another pace or approval. The first entry that selects a pool counts.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Pools []PoolPolicy `json:"pools,omitempty"`

	// declare is when a pool's template gets the new version: After its nodes, the default, or Before them, at the
	// control plane's hand-back. A Cluster with a ClusterClass always has Before.
	// +optional
	Declare Declare `json:"declare,omitempty"`

	// hops is how often workers are upgraded on a way over several minors: as seldom as the skew policy allows, with
	// Fewest, the default, or at EveryMinor. A Cluster with a ClusterClass always has EveryMinor.
	// +optional
	Hops WorkerHops `json:"hops,omitempty"`
}

// WorkerHops is how often workers are upgraded on a way over several minors.
//
// +kubebuilder:validation:Enum=Fewest;EveryMinor
type WorkerHops string

const (
	// HopsFewest lets a worker skip minors, so that it is drained less often.
	HopsFewest WorkerHops = "Fewest"
	// HopsEveryMinor has workers follow the control plane at each of its minors.
	HopsEveryMinor WorkerHops = "EveryMinor"
)

// Declare is when a worker pool's template gets the new version.
//
// +kubebuilder:validation:Enum=After;Before
type Declare string

const (
	// DeclareAfter suits any machine image, but during a minor upgrade the pool cannot scale up or replace a Machine.
	DeclareAfter Declare = "After"
	// DeclareBefore lets the pool scale and heal throughout. It suits machines that boot the version that they declare.
	DeclareBefore Declare = "Before"
)

// Access is how nodes are reached. The default is a pod.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.ssh) && has(self.pod))",message="set either ssh or pod"
type Access struct {
	// pod reaches each node through a privileged pod on it, which needs no credentials.
	// +optional
	Pod *PodAccess `json:"pod,omitempty"`

	// ssh reaches each node at an address in its Machine's status.
	// +optional
	SSH *SSHAccess `json:"ssh,omitempty"`
}

// PodAccess is the pod that delivers the agent.
type PodAccess struct {
	// image holds the agent. The default is the manager's own.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^\s]+$`
	Image string `json:"image,omitempty"`

	// imagePullSecrets names Secrets in the Cluster's namespace that hold a .dockerconfigjson and have the
	// label inplace.cluster.x-k8s.io/credentials=true. They are copied to the workload cluster while a pod runs.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	ImagePullSecrets []SecretName `json:"imagePullSecrets,omitempty"`
}

// SecretName names a Secret in the Cluster's namespace that has the label inplace.cluster.x-k8s.io/credentials=true.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type SecretName string

// SSHAccess is a login that is root, or may use sudo.
type SSHAccess struct {
	// user is the user to log in as.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	User string `json:"user"`

	// secretName names a Secret with ssh-privatekey, password or both, and optionally passphrase,
	// ssh-certificate, sudo-password and known_hosts.
	// +required
	SecretName SecretName `json:"secretName"`

	// port is the nodes' SSH port. The default is 22.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// addressType chooses among the addresses in a Machine's status. By default they are tried in the order
	// InternalIP, ExternalIP, InternalDNS, ExternalDNS, Hostname, and the first that the Machine has is used.
	// +optional
	// +kubebuilder:validation:Enum=InternalIP;ExternalIP;InternalDNS;ExternalDNS;Hostname
	AddressType string `json:"addressType,omitempty"`

	// hostKeys lists the keys that hosts must show. If it or the Secret's known_hosts lists any node, a node
	// that is not listed is refused. Otherwise each Machine's key is pinned at first contact.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	HostKeys []HostKey `json:"hostKeys,omitempty"`

	// bastion is a host through which the nodes are reached.
	// +optional
	Bastion *Bastion `json:"bastion,omitempty"`
}

// Bastion is an SSH server that forwards connections. Its key must be in hostKeys or in its Secret's known_hosts.
type Bastion struct {
	// address is a host name or an IP address, without brackets or port.
	// +required
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.:%]+$`
	Address string `json:"address"`

	// port is 22 by default.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// user is the nodes' by default.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	User string `json:"user,omitempty"`

	// secretName is the nodes' by default.
	// +optional
	SecretName SecretName `json:"secretName,omitempty"`
}

// HostKey is a public key of one host's SSH server.
type HostKey struct {
	// address is the node's address, as its Machine's status gives it, or the bastion's.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Address string `json:"address"`

	// publicKey is the content of a file such as /etc/ssh/ssh_host_ed25519_key.pub.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	PublicKey string `json:"publicKey"`
}

// Source is where nodes get binaries from.
//
// +kubebuilder:validation:XValidation:rule="!has(self.directory) || !(has(self.url) || has(self.caBundle) || has(self.proxyURL) || has(self.secretName))",message="a directory takes no url, caBundle, proxyURL or secretName"
type Source struct {
	// url is the base of <version>/bin/linux/<arch>/<name> and of <name>.sha256 beside it.
	// The default is https://dl.k8s.io/release.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#[:space:]]+(/[^?#[:space:]]*)?$')",message="must be an http or https URL without credentials, query or fragment"
	URL string `json:"url,omitempty"`

	// directory takes the place of the url: an absolute path on each node, with the same layout.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/[^\x00-\x1f]*$`
	Directory string `json:"directory,omitempty"`

	// caBundle holds PEM certificates that are trusted besides the node's own.
	// +optional
	// +kubebuilder:validation:MaxLength=32768
	CABundle string `json:"caBundle,omitempty"`

	// proxyURL is an HTTP proxy through which the nodes download.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#[:space:]]+/?$')",message="must be an http or https URL without credentials or path"
	ProxyURL string `json:"proxyURL,omitempty"`

	// secretName names a Secret with username and password, or a token, for the url; with proxy-username and
	// proxy-password for the proxy; or with both.
	// +optional
	SecretName SecretName `json:"secretName,omitempty"`

	// catalogName names a ReleaseCatalog in the Cluster's namespace or the manager's. By default, the one that
	// selects the Cluster is used, if there is one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	CatalogName string `json:"catalogName,omitempty"`
}

// UpgradePolicyList is a list of UpgradePolicies.
//
// +kubebuilder:object:root=true
type UpgradePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []UpgradePolicy `json:"items"`
}
