// Package backup keeps what a node needs to go back to the time before its last upgrade. A backup describes
// itself, so that a rollback needs no journal and no cluster.
package backup

import (
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// upgradeDir holds the backup from before the node's last upgrade.
	upgradeDir = wire.StateDir + "/backup"
	// maintenanceDir holds the one from before its last Maintain job, if that came later.
	maintenanceDir = wire.StateDir + "/maintenance-backup"
	// pendingDir holds the next one until it is whole.
	pendingDir = upgradeDir + ".new"
	indexFile  = "index.json"

	// format is the version of the index that this release writes, and the newest that it reads.
	format = 1
)

// Backup is the node as it was, and what has become of the upgrade since.
type Backup struct {
	Format int `json:"format"`

	// JobID is the upgrade that last used the backup, and Target the version that it went to.
	JobID    string   `json:"jobID"`
	Target   string   `json:"target"`
	NodeName string   `json:"nodeName"`
	Role     job.Role `json:"role"`

	// Maintenance is true for the backup of a Maintain job, whose Target is the version that the node keeps.
	Maintenance bool `json:"maintenance,omitempty"`
	// Chores are those that a rollback has to undo, by kind of maintenance.
	Chores map[string][]job.Chore `json:"chores,omitempty"`

	// Unfinished is set from the first change until the node is seen to be wholly new or wholly old.
	Unfinished bool `json:"unfinished,omitempty"`
	// Upgraded is set once it was seen wholly new, and RolledBack while it was last seen wholly old.
	Upgraded   bool `json:"upgraded,omitempty"`
	RolledBack bool `json:"rolledBack,omitempty"`

	// PackagesBegun is set once the job has gone on to packages or a reboot, which no rollback undoes.
	PackagesBegun bool `json:"packagesBegun,omitempty"`

	// Kubelet is the version of the kubelet among the Files.
	Kubelet         string `json:"kubelet"`
	RuntimeEndpoint string `json:"runtimeEndpoint"`
	Files           []File `json:"files"`

	// Authority is the cluster's CA, of which there is no copy, and CredentialsExpire the end of the first
	// certificate among the Files. They tell whether those would still work.
	Authority         File      `json:"authority"`
	CredentialsExpire time.Time `json:"credentialsExpire,omitzero"`

	// StaticPods are those of other people that were running.
	StaticPods []string `json:"staticPods,omitempty"`

	// Containers are the IDs of those that were running, if containerd is to go to a higher major version.
	// ProvenContainerd is that version, once it has started a container.
	Containers       []string `json:"containers,omitempty"`
	ProvenContainerd string   `json:"provenContainerd,omitempty"`

	NodeSettings    node.Settings            `json:"nodeSettings,omitempty"`
	ClusterSettings map[string]node.Settings `json:"clusterSettings,omitempty"`

	// NewManifests are what the new kubeadm writes, by component, for an upgrade by the method OneRestart.
	NewManifests map[string]string `json:"newManifests,omitempty"`

	// Etcd is nil unless the node has a member of its own.
	Etcd *Etcd `json:"etcd,omitempty"`
}

// Etcd is where the node's member stood.
type Etcd struct {
	Member node.EtcdMember `json:"member"`
	Peers  []string        `json:"peers,omitempty"`
	From   node.EtcdMinor  `json:"from"`

	// NewManifest is set if the upgrade takes etcd to another minor. A rollback needs it past the point of no
	// return, where kubeadm may have put the old one back.
	NewManifest string `json:"newManifest,omitempty"`

	// Last is true if every other member had the new minor already.
	Last bool `json:"last,omitempty"`
	// NoReturn is set once the new etcd is known to be the only one that can serve the data.
	NoReturn bool `json:"noReturn,omitempty"`
}

// Open returns the backup of the node's last upgrade, or nil if there is none.
func Open(files host.Files) (*Backup, error) { return open(files, upgradeDir) }

// OpenFor returns the backup of the sort that a job takes or goes back to, or nil if there is none.
func OpenFor(files host.Files, j job.Job) (*Backup, error) {
	if j.Kind == job.Maintain || j.KeepsVersion {
		return open(files, maintenanceDir)
	}
	return Open(files)
}

// Last returns the backup from before whatever changed the node last, or nil if there is none.
func Last(files host.Files) (*Backup, error) {
	if b, err := open(files, maintenanceDir); err != nil || (b != nil && b.Used()) {
		return b, err
	}
	return Open(files)
}

func open(files host.Files, dir string) (*Backup, error) {
	name := path.Join(dir, indexFile)
	data, err := host.ReadFile(files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	b := &Backup{}
	if err == nil {
		err = json.Unmarshal(data, b)
	}
	if err == nil && (b.Format < 1 || b.Format > format) {
		err = errors.Errorf("it has format %d, and this release reads format 1 to %d", b.Format, format)
	}
	if err != nil {
		return nil, errors.Wrapf(err, "the backup's index %s cannot be read", name)
	}
	for i := range b.Files {
		b.Files[i].dir = dir
	}
	return b, nil
}

// Dir is where the backup is kept.
func (b *Backup) Dir() string {
	if b.Maintenance {
		return maintenanceDir
	}
	return upgradeDir
}

// Create copies the Files, and only then replaces the node's previous backup of the same sort.
func (b *Backup) Create(s store.Store) (err error) {
	defer func() {
		if err != nil {
			_ = Discard(s.Files) // The next attempt does so too.
		}
	}()
	if err := Discard(s.Files); err != nil {
		return err
	}
	if err := host.MakeDir(s.Files, pendingDir); err != nil {
		return err
	}
	for i := range b.Files {
		if err := b.Files[i].save(s.Files, pendingDir); err != nil {
			return errors.Wrapf(err, "failed to back up %s", b.Files[i].Path)
		}
		b.Files[i].dir = b.Dir()
	}
	b.Format = format
	if err := s.WriteJSON(path.Join(pendingDir, indexFile), b); err != nil {
		return err
	}
	if err := remove(s.Files, b.Dir()); err != nil {
		return err
	}
	return host.Move(s.Files, pendingDir, b.Dir())
}

// remove begins with the index, so that a crash leaves no backup rather than part of one.
func remove(files host.Files, dir string) error {
	if err := host.Remove(files, path.Join(dir, indexFile)); err != nil {
		return err
	}
	return host.Remove(files, dir)
}

// Extend copies those of the files that the backup lacks. They belong to it once it has been saved.
func (b *Backup) Extend(files host.Files, more []File) error {
	for _, file := range more {
		if resolved, err := files.Resolve(file.Path); err == nil {
			file.Path = resolved
		}
		if slices.ContainsFunc(b.Files, func(kept File) bool { return kept.Path == file.Path }) {
			continue
		}
		file.dir = b.Dir()
		if err := file.save(files, file.dir); err != nil {
			return errors.Wrapf(err, "failed to back up %s", file.Path)
		}
		b.Files = append(b.Files, file)
	}
	return files.Sync(b.Dir())
}

// DropMaintenance removes the backup of a Maintain job, which is of a node that an upgrade or its rollback ends.
func DropMaintenance(files host.Files) error { return remove(files, maintenanceDir) }

// Discard removes what an interrupted Create has left.
func Discard(files host.Files) error { return host.Remove(files, pendingDir) }

// Save records what has become of the upgrade.
func (b *Backup) Save(s store.Store) error { return s.WriteJSON(path.Join(b.Dir(), indexFile), b) }

// Used reports whether the node was changed after the backup was taken.
func (b *Backup) Used() bool { return b.Unfinished || b.Upgraded || b.RolledBack }
