package backup

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

const (
	// SnapshotsDir holds the snapshots of etcd.
	SnapshotsDir = wire.StateDir + "/snapshots"

	// sectorBytes divides the size of etcd's database, which is how etcd itself tells that a checksum follows.
	sectorBytes = 512
)

// snapshotNames are those of the first snapshot before an upgrade to a version, which stays, and of the latest
// before a retry.
func snapshotNames(target string) (first, retry string) {
	return "before-" + target + ".db", "before-" + target + ".retry.db"
}

// SaveSnapshot streams a snapshot to the disk and returns its path. It gets that name only once it has been
// read back and matches the checksum that etcd has sent.
func SaveSnapshot(files host.Files, target string, stream io.Reader) (string, error) {
	first, retry := snapshotNames(target)
	name := path.Join(SnapshotsDir, first)
	if exists, err := host.Exists(files, name); err != nil {
		return "", err
	} else if exists {
		name = path.Join(SnapshotsDir, retry)
	}

	pending := host.Beside(name)
	defer func() { _ = host.Remove(files, pending) }() // PruneSnapshots does so too.
	if _, err := host.WriteStream(files, pending, 0o600, stream); err != nil {
		return "", err
	}
	if err := verifySnapshot(files, pending); err != nil {
		return "", err
	}
	return name, host.Commit(files, pending, name)
}

func verifySnapshot(files host.Files, name string) error {
	info, err := files.Stat(name)
	if err != nil {
		return err
	}
	if info.Size() < sectorBytes || info.Size()%sectorBytes != sha256.Size {
		return errors.Errorf("it broke off after %d bytes", info.Size())
	}
	file, err := files.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, info.Size()-sha256.Size); err != nil {
		return err
	}
	sent, err := io.ReadAll(file)
	if err == nil && !bytes.Equal(sent, hash.Sum(nil)) {
		return errors.New("it does not match its checksum")
	}
	return err
}

// PruneSnapshots leaves only those from before the upgrade to a version.
func PruneSnapshots(files host.Files, target string) error {
	first, retry := snapshotNames(target)
	entries, err := host.List(files, SnapshotsDir)
	for _, entry := range entries {
		if name := entry.Name(); name != first && name != retry {
			if err := host.Remove(files, path.Join(SnapshotsDir, name)); err != nil {
				return err
			}
		}
	}
	return err
}
