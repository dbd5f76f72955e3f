package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Hook is something that runs at one point of every upgrade. It may run more than once, until its success is recorded.
//
// +kubebuilder:validation:XValidation:rule="has(self.script) != has(self.job)",message="set either script or job"
// +kubebuilder:validation:XValidation:rule="!has(self.poolSelector) || !self.point.endsWith('Upgrade')",message="a hook of the whole upgrade takes no poolSelector"
// +kubebuilder:validation:XValidation:rule="!has(self.job) || !has(self.job.onNode) || !self.job.onNode || self.point.endsWith('Machine')",message="job.onNode is for BeforeMachine and AfterMachine"
type Hook struct {
	// name tells the hook from the policy's others.
	// +required
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// point is when it runs. Hooks of one point run one after another, as they are listed.
	// +required
	Point HookPoint `json:"point"`

	// poolSelector limits the hook to the hops and machines of the pools with these labels.
	// +optional
	PoolSelector *metav1.LabelSelector `json:"poolSelector,omitempty"`

	// script runs as root: a machine's hook on that machine, and any other on the first control-plane node.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="size(bytes(self)) <= 65536",message="must be at most 64 KiB"
	Script string `json:"script,omitempty"`

	// job runs in the workload cluster.
	// +optional
	Job *HookJob `json:"job,omitempty"`

	// timeout is how long the hook may take before it is killed and has failed. The default is 5m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms])+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h, such as 5m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// failurePolicy is Fail, the default, or Ignore.
	// +optional
	FailurePolicy FailurePolicy `json:"failurePolicy,omitempty"`
}

// HookPoint is when a hook runs.
//
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:Enum=BeforeUpgrade;BeforeHop;BeforeMachine;AfterMachine;AfterHop;AfterUpgrade
type HookPoint string

// The points, in the order in which an upgrade passes them.
const (
	BeforeUpgrade HookPoint = "BeforeUpgrade"
	BeforeHop     HookPoint = "BeforeHop"
	BeforeMachine HookPoint = "BeforeMachine"
	AfterMachine  HookPoint = "AfterMachine"
	AfterHop      HookPoint = "AfterHop"
	AfterUpgrade  HookPoint = "AfterUpgrade"
)

// HookJob is a Job with one container.
type HookJob struct {
	// image is the container's.
	// +required
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^\s]+$`
	Image string `json:"image"`

	// command replaces the image's entrypoint.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=16384
	Command []string `json:"command,omitempty"`

	// args are its arguments. As in any pod, $(NAME) here and in command stands for a variable.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=16384
	Args []string `json:"args,omitempty"`

	// env is added to the INPLACE_ variables.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Env []HookVariable `json:"env,omitempty"`

	// envFromSecret names a Secret in the Job's namespace, each of whose keys becomes a variable.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	EnvFromSecret string `json:"envFromSecret,omitempty"`

	// namespace must exist in the workload cluster. The default is kube-system.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// serviceAccountName gives the pod that account's rights and pull secrets. Without it, the pod has no token.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// onNode runs a machine's hook on that machine's node, whatever its taints.
	// +optional
	OnNode bool `json:"onNode,omitempty"`
}

// HookVariable is an environment variable.
type HookVariable struct {
	// name must not start with INPLACE_.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('INPLACE_')",message="names that start with INPLACE_ are reserved"
	Name string `json:"name"`

	// value is its value.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Value string `json:"value,omitempty"`
}

// FailurePolicy is what a hook's failure does.
//
// +kubebuilder:validation:Enum=Fail;Ignore
type FailurePolicy string

const (
	// FailurePolicyFail stops the rollout.
	FailurePolicyFail FailurePolicy = "Fail"
	// FailurePolicyIgnore leaves a warning.
	FailurePolicyIgnore FailurePolicy = "Ignore"
)
