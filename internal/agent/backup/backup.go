// Package backup keeps what a node needs to go back to the time before its last upgrade. A backup describes
// itself, so that a rollback needs no journal and no cluster.
package backup

import (
	"encoding/json"
	"io/fs"
	"path"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// Dir holds the node's one backup.
	Dir = wire.StateDir + "/backup"
	// pendingDir holds the next one until it is whole.
	pendingDir = Dir + ".new"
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

	// Unfinished is set from the first change until the node is seen to be wholly new or wholly old.
	Unfinished bool `json:"unfinished,omitempty"`
	// Upgraded is set once it was seen wholly new, and RolledBack while it was last seen wholly old.
	Upgraded   bool `json:"upgraded,omitempty"`
	RolledBack bool `json:"rolledBack,omitempty"`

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

// Open returns the node's backup, or nil if there is none.
func Open(files host.Files) (*Backup, error) {
	name := path.Join(Dir, indexFile)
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
	return b, nil
}

// Create copies the Files, and only then replaces the node's previous backup.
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
	}
	b.Format = format
	if err := s.WriteJSON(path.Join(pendingDir, indexFile), b); err != nil {
		return err
	}
	// The index goes first, so that a crash leaves no backup rather than part of one.
	for _, name := range []string{path.Join(Dir, indexFile), Dir} {
		if err := host.Remove(s.Files, name); err != nil {
			return err
		}
	}
	return host.Move(s.Files, pendingDir, Dir)
}

// Discard removes what an interrupted Create has left.
func Discard(files host.Files) error { return host.Remove(files, pendingDir) }

// Save records what has become of the upgrade.
func (b *Backup) Save(s store.Store) error { return s.WriteJSON(path.Join(Dir, indexFile), b) }

// Used reports whether the node was changed after the backup was taken.
func (b *Backup) Used() bool { return b.Unfinished || b.Upgraded || b.RolledBack }
