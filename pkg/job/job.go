// Package job is the format that the manager and the agent share: the manager writes a Job, and the agent
// answers with a Journal. Both are versioned JSON, and nodes keep them across releases.
package job

// Format is the version of the Job and Journal that this release writes, and the newest that it reads.
const Format = 1

// Kind is what a Job does.
type Kind string

const (
	// Inspect reports Facts and changes nothing.
	Inspect Kind = "Inspect"
	// Stage downloads and verifies the binaries of a version and pulls its images. It changes nothing that runs.
	Stage Kind = "Stage"
	// Upgrade moves the node to a staged version and waits until that version is seen running and healthy.
	// If it is not, the job rolls the node back.
	Upgrade Kind = "Upgrade"
	// Maintain is an Upgrade of a node that keeps its version: it does only the chores of its Maintenance.
	Maintain Kind = "Maintain"
	// Rollback returns the node to its backup from before the upgrade to a version.
	Rollback Kind = "Rollback"
	// CleanUp removes what an upgrade to a version has left behind. It changes nothing that runs.
	CleanUp Kind = "CleanUp"
	// Hook runs a user's Script as root. It is run again if it is interrupted, and is never rolled back.
	Hook Kind = "Hook"
)

// Role is what a node does in its cluster.
type Role string

const (
	// ControlPlane nodes run an API server.
	ControlPlane Role = "ControlPlane"
	// Worker nodes do not.
	Worker Role = "Worker"
)

// Method is the order in which a control-plane node is upgraded.
type Method string

const (
	// Stock is the procedure that kubeadm documents.
	Stock Method = "Stock"
	// OneRestart restarts the components and the kubelet together, and then lets kubeadm finish.
	OneRestart Method = "OneRestart"
)

// Job is one piece of work for the agent on one node.
type Job struct {
	Format int `json:"format"`

	// ID names the job on its node: at most 63 lower-case letters, digits and dashes. A node runs each ID to
	// its end once. Delivering the same ID again follows that run, whatever the rest of the Job says.
	//
	// A job that the node turns away has a failed Journal without Steps. That does not use up its ID.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`

	// NodeName is the name of the Node object, which may differ from the host's name.
	NodeName string `json:"nodeName"`
	Role     Role   `json:"role"`

	// Version is the Kubernetes version to stage or upgrade to.
	Version string `json:"version,omitempty"`

	// ReportedVersion is what a vendor's binaries of that Version say of themselves, if that differs.
	ReportedVersion string `json:"reportedVersion,omitempty"`

	// TimeoutSeconds bounds the job. It starts afresh when the job is resumed, so that a long power cut does
	// not leave a node half upgraded. A rollback has a time of its own.
	TimeoutSeconds int64 `json:"timeoutSeconds"`

	// Method is the one wanted for a control-plane node, and Stock if empty. The agent falls back to Stock where
	// OneRestart cannot be shown safe, which a Stage job foretells.
	Method Method `json:"method,omitempty"`

	// Source is where a Stage job downloads from.
	Source Source `json:"source,omitzero"`

	// Kubeadm is how Stage and Upgrade jobs call kubeadm.
	Kubeadm Kubeadm `json:"kubeadm,omitzero"`

	// Maintenance is staged and checked by a Stage job, and carried out by an Upgrade or a Maintain job.
	Maintenance Maintenance `json:"maintenance,omitzero"`

	// KeepsVersion has a Stage job prepare for a Maintain job, and so leave Kubernetes out. It has a Rollback job
	// undo the last Maintain job rather than the last upgrade.
	KeepsVersion bool `json:"keepsVersion,omitempty"`

	// Later are the node's hops after this one, in order. A Stage job stages and checks them too.
	Later []Hop `json:"later,omitempty"`

	// IgnoreChecks turns the findings of KubeletSettings, KubeadmSettings and DiskSpace into warnings. Other names
	// have no effect.
	IgnoreChecks []string `json:"ignoreChecks,omitempty"`

	// DryRun has a Stage job make its checks and keep nothing.
	DryRun bool `json:"dryRun,omitempty"`

	// Script is what a Hook job runs.
	Script *Script `json:"script,omitempty"`
}

// MaxLater bounds Job.Later.
const MaxLater = 10

// Hop is a later version of a node. Each field is like the one of that name in a Job, its Source or its Kubeadm.
type Hop struct {
	Version         string            `json:"version"`
	ReportedVersion string            `json:"reportedVersion,omitempty"`
	ArtifactVersion string            `json:"artifactVersion,omitempty"`
	Checksums       map[string]string `json:"checksums,omitempty"`
	Images          []string          `json:"images,omitempty"`

	// ContainerdVersion is the one that the hop will install, if any.
	ContainerdVersion string `json:"containerdVersion,omitempty"`
}

// At returns the job as it would be for one of its later hops alone.
func (j Job) At(hop Hop) Job {
	j.Version, j.ReportedVersion, j.Kubeadm.Images, j.Later = hop.Version, hop.ReportedVersion, hop.Images, nil
	j.Source.ArtifactVersion, j.Source.Checksums = hop.ArtifactVersion, hop.Checksums
	return j
}

// Source is a place that is laid out like https://dl.k8s.io/release.
type Source struct {
	// URL is the base of <version>/bin/linux/<arch>/<name> and of <name>.sha256 beside it.
	URL string `json:"url,omitempty"`

	// Directory takes the place of the URL: a directory on the node with the same layout.
	Directory string `json:"directory,omitempty"`

	// ArtifactVersion is the <version> in those paths, if it is not the job's.
	ArtifactVersion string `json:"artifactVersion,omitempty"`

	// Checksums are SHA-256 sums in hexadecimal, by <arch>/<name>. If there are any, no .sha256 file is read,
	// and a binary that has none is refused.
	Checksums map[string]string `json:"checksums,omitempty"`

	// CABundle holds PEM certificates that are trusted besides the node's own.
	CABundle string `json:"caBundle,omitempty"`

	// ProxyURL is an HTTP proxy to download through.
	ProxyURL string `json:"proxyURL,omitempty"`

	// Credentials are secret. The agent keeps them out of the stored job, the journal and the log.
	Credentials Credentials `json:"credentials,omitzero"`
}

// Credentials open a Source. Those of the source itself are sent only to the host of its URL.
type Credentials struct {
	// Username and Password are for basic authentication, and Token is a bearer token in their place.
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	Token    string `json:"token,omitempty"`

	ProxyUsername string `json:"proxyUsername,omitempty"`
	ProxyPassword string `json:"proxyPassword,omitempty"`
}

// Kubeadm is what kubeadm needs to know and cannot find out on the node.
type Kubeadm struct {
	// Apply selects "kubeadm upgrade apply", for the first control-plane node of a hop.
	// Every other node runs "kubeadm upgrade node".
	Apply bool `json:"apply,omitempty"`

	// PatchesDirectory holds the kubeadm patches with which the node was initialised or joined.
	PatchesDirectory string `json:"patchesDirectory,omitempty"`

	// SkipCoreDNS and SkipKubeProxy leave an add-on as it is.
	SkipCoreDNS   bool `json:"skipCoreDNS,omitempty"`
	SkipKubeProxy bool `json:"skipKubeProxy,omitempty"`

	// OverwriteLocalChanges turns a Stage job's failure LocalChanges into a warning.
	OverwriteLocalChanges bool `json:"overwriteLocalChanges,omitempty"`

	// Images are pulled by a Stage job, besides those that kubeadm lists for a control-plane node.
	// For a worker this is kube-proxy's image.
	Images []string `json:"images,omitempty"`
}
