package job

import "time"

// State is how far a job has come.
type State string

// The states of a job. A job that is not Running never changes again.
const (
	Running   State = "Running"
	Succeeded State = "Succeeded"
	Failed    State = "Failed"
)

// Journal is the agent's record of one job. It is on the node's disk before and after each step.
type Journal struct {
	Format int    `json:"format"`
	JobID  string `json:"jobID"`
	State  State  `json:"state"`

	// Steps are those begun so far, in order.
	Steps []Step `json:"steps,omitempty"`

	// Method is the one that an Upgrade job has chosen for a control-plane node, before it changes anything.
	Method Method `json:"method,omitempty"`

	// Chores are what an Upgrade or a Maintain job has found due before it changed anything, by kind of maintenance.
	Chores map[string][]Chore `json:"chores,omitempty"`

	// Resumed counts how often the agent died, or the node rebooted, and the job was taken up again.
	Resumed int `json:"resumed,omitempty"`

	// Changed is set before the job first touches anything that runs. A job that failed without it left the
	// node as it was.
	Changed bool `json:"changed,omitempty"`

	// Irreversible is set before the job installs packages or reboots. All that it did before has been verified by
	// then, and a failure rolls nothing back.
	Irreversible bool `json:"irreversible,omitempty"`

	// Boot is set before the job reboots the node, which it does once.
	Boot *Boot `json:"boot,omitempty"`

	// Waiting says what a running step waits for, if that is somebody else's doing.
	Waiting string `json:"waiting,omitempty"`

	// Failure is set when the State is Failed, and before that while the job rolls the node back.
	Failure *Failure `json:"failure,omitempty"`

	// RolledBack is set once the node has been restored from its backup and was seen to work.
	RolledBack bool `json:"rolledBack,omitempty"`

	// RollbackFailure says why a node that had to be rolled back was not seen to work afterwards.
	// While the job is Running, it is what the rollback waits for.
	RollbackFailure *Failure `json:"rollbackFailure,omitempty"`

	// Facts are what the node ran when the job ended. Every job that succeeds or is rolled back reports them,
	// and so does a Stage job that has Findings, if it can. Those of a Hook job have no Versions.
	Facts *Facts `json:"facts,omitempty"`

	// Log is the end of the job's log: at most MaxLogLines lines of at most MaxLogLineBytes each.
	// That of a Hook job has only what its script has printed.
	Log []string `json:"log,omitempty"`
}

// Bounds of Journal.Log.
const (
	MaxLogLines     = 30
	MaxLogLineBytes = 400
)

// Step is one part of a job.
type Step struct {
	Name       string    `json:"name"`
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Failure says why a job failed.
type Failure struct {
	Reason Reason `json:"reason"`

	// Message gives the cause in one line, naming the file, URL or component.
	Message string `json:"message"`

	// Log is the end of the failing component's own log: at most MaxComponentLogLines lines.
	Log []string `json:"log,omitempty"`

	// Findings are all that the job's checks found to block the upgrade: at most MaxFindings. The first is the
	// one that Reason and Message give.
	Findings []Finding `json:"findings,omitempty"`
}

// Finding is something on a node that blocks its upgrade.
type Finding struct {
	Reason Reason `json:"reason"`

	// Message gives the cause in one line.
	Message string `json:"message"`

	// Remedy says what to do, in whole sentences. It is empty where the Reason tells as much.
	Remedy string `json:"remedy,omitempty"`
}

// MaxFindings bounds Failure.Findings.
const MaxFindings = 20

// MaxComponentLogLines bounds Failure.Log.
const MaxComponentLogLines = 8

// Reason classifies a Failure. Readers must expect reasons that they do not know.
type Reason string

const (
	// InvalidJob means that the agent cannot read or carry out the job as written.
	InvalidJob Reason = "InvalidJob"
	// NodeBusy means that another job is running on the node.
	NodeBusy Reason = "NodeBusy"
	// UnsupportedHost means that the host is not a kubeadm node that the agent can upgrade.
	UnsupportedHost Reason = "UnsupportedHost"
	// VersionNotFound means that the source lacks a file of the version.
	VersionNotFound Reason = "VersionNotFound"
	// ChecksumMismatch means that a binary is not the one that its checksum or its version promised.
	ChecksumMismatch Reason = "ChecksumMismatch"
	// DownloadFailed covers every other way in which a download fails.
	DownloadFailed Reason = "DownloadFailed"
	// ImagePullFailed means that the container runtime could not pull an image.
	ImagePullFailed Reason = "ImagePullFailed"
	// KubeadmFailed means that kubeadm kept failing.
	KubeadmFailed Reason = "KubeadmFailed"
	// Unhealthy means that the new version was not seen running and healthy in time.
	Unhealthy Reason = "Unhealthy"
	// DiskFull means that a file system has no room for what the job has to write.
	DiskFull Reason = "DiskFull"
	// EtcdQuorumAtRisk means that etcd would lose its quorum if the node's member were restarted.
	EtcdQuorumAtRisk Reason = "EtcdQuorumAtRisk"
	// RollbackRequested means that a person at the node's console has asked for a rollback.
	RollbackRequested Reason = "RollbackRequested"
	// JournalDamaged means that the job's journal could not be read, so that the job could not go on.
	JournalDamaged Reason = "JournalDamaged"
	// KubeletSettings means that a new kubelet rejects one of the node's flags, or its configuration.
	KubeletSettings Reason = "KubeletSettings"
	// KubeadmSettings means that a new kubeadm rejects the cluster's configuration.
	KubeadmSettings Reason = "KubeadmSettings"
	// CgroupV1 means that the host uses cgroup v1, which a new version refuses.
	CgroupV1 Reason = "CgroupV1"
	// DiskSpace means that a file system has less room than the upgrade is expected to need.
	DiskSpace Reason = "DiskSpace"
	// CertificateExpired means that the client certificate of admin.conf or of the kubelet has expired.
	CertificateExpired Reason = "CertificateExpired"
	// ContainerRuntime means that a version does not work with the containerd that the node would have.
	ContainerRuntime Reason = "ContainerRuntime"
	// ContainerdSettings means that a new containerd would not work with the node's configuration or unit.
	ContainerdSettings Reason = "ContainerdSettings"
	// RuntimeUnhealthy means that containerd was not seen to answer and to start a container in time.
	RuntimeUnhealthy Reason = "RuntimeUnhealthy"
	// HookFailed means that a hook's script could not be started, or did not exit with 0.
	HookFailed Reason = "HookFailed"
	// HookTimedOut means that a hook's script was killed at the job's timeout.
	HookTimedOut Reason = "HookTimedOut"
	// StepFailed covers every other failure of a step.
	StepFailed Reason = "StepFailed"
)

// Facts are what a node runs, as observed on the node.
type Facts struct {
	// Architecture is in Go's spelling: amd64 or arm64.
	Architecture string `json:"architecture"`

	// Versions maps each of kubeadm, kubectl (if installed) and kubelet to its version, and on a control-plane
	// node also kube-apiserver, kube-controller-manager and kube-scheduler. For the kubelet and the
	// control plane it is the version that runs, not the one on disk. The control plane's is read from the
	// tags of its images, so for a vendor's build it is the Job's Version rather than its ReportedVersion.
	// Where certificates have expired and something does not run, all are those on the disk.
	Versions map[string]string `json:"versions"`

	// HoldsVirtualIP is true if the address of the control plane's endpoint is one of the node's own.
	HoldsVirtualIP bool `json:"holdsVirtualIP,omitempty"`

	// LeadsEtcd is true if the node's member is the leader of several.
	LeadsEtcd bool `json:"leadsEtcd,omitempty"`

	// RolledBackFrom is the version of the node's last upgrade or maintenance, if that was rolled back.
	RolledBackFrom string `json:"rolledBackFrom,omitempty"`

	// Warnings are what a person should know of the node, though it stops no job.
	Warnings []Warning `json:"warnings,omitempty"`

	// Chores come from a Stage job.
	Chores []Chore `json:"chores,omitempty"`

	// Certificates are those of a control-plane node.
	Certificates *CertificateFacts `json:"certificates,omitempty"`

	// Forecast comes from a Stage job on a control-plane node, and has an entry for each hop.
	Forecast []Forecast `json:"forecast,omitempty"`
}

// Forecast is what one hop would change besides the programs that carry the Kubernetes version.
type Forecast struct {
	Version string   `json:"version"`
	Changes []Change `json:"changes,omitempty"`
}

// Change takes etcd or coredns from one tag of its image to another.
type Change struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`

	// PointOfNoReturn is true if the old version cannot use the data afterwards.
	PointOfNoReturn bool `json:"pointOfNoReturn,omitempty"`
}

// Warning is something on a node that deserves attention.
type Warning struct {
	// Check names what was found, in CamelCase.
	Check string `json:"check"`

	// Message gives the cause and what to do, in one line.
	Message string `json:"message"`
}

// The checks of Warnings. Readers must expect others, such as the Reason of a Finding that is ignored.
const (
	// PackageNotHeld comes from a Stage job: a deb or rpm owns a binary, and the host's next update may replace it.
	PackageNotHeld = "PackageNotHeld"
	// PackageDatabaseBehind comes from an Upgrade job: a deb or rpm of another version owns a binary that it replaced.
	PackageDatabaseBehind = "PackageDatabaseBehind"
	// LocalChanges comes from a Stage job: settings were changed by hand, and kubeadm would overwrite them.
	// Unless the job allows that, it is the Reason of a Failure instead.
	LocalChanges = "LocalChanges"
	// EtcdPointOfNoReturn comes from a Stage job: the upgrade takes etcd to a minor from which there is no way back.
	EtcdPointOfNoReturn = "EtcdPointOfNoReturn"
	// StockMethod comes from a Stage or an Upgrade job: OneRestart was wanted, and cannot be shown safe for the node.
	StockMethod = "StockMethod"
	// EtcdKept comes from a rollback: etcd was past its point of no return, and stays at its new version.
	EtcdKept = "EtcdKept"
	// ContainerdKept comes from a rollback: containerd stays at its new major version, under which containers run.
	ContainerdKept = "ContainerdKept"
	// ClusterNotRestored comes from a rollback: the cluster's ConfigMaps and add-ons may be those of the new version.
	ClusterNotRestored = "ClusterNotRestored"
)
