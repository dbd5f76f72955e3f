package agent

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"syscall"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// install puts an agent into the agents' directory unless it is there, and returns its path. It leaves what a
// delivery over SSH leaves: a file named by its checksum, and beside the directory a link to it for people.
func install(agent io.ReadSeeker, dir string) (string, error) {
	hash := sha256.New()
	if _, err := io.Copy(hash, agent); err != nil {
		return "", err
	}
	checksum := hex.EncodeToString(hash.Sum(nil))
	name := path.Join(dir, checksum)

	if err := makePrivate(dir); err != nil {
		return "", err
	}
	if !isInstalled(name, checksum) {
		if _, err := agent.Seek(0, io.SeekStart); err != nil {
			return "", err
		}
		if err := copyVerified(agent, name, checksum); err != nil {
			return "", err
		}
	}

	link := pendingIn(dir)
	if err := os.Symlink(path.Join(path.Base(dir), checksum), link); err != nil {
		return "", err
	}
	return name, os.Rename(link, path.Join(path.Dir(dir), "inplace-agent"))
}

// makePrivate sees to it that nobody else can change what systemd is about to run as root.
func makePrivate(dir string) error {
	for _, name := range []string{path.Dir(dir), dir} {
		if err := host.MakeDir(host.Local(), name); err != nil {
			return err
		}
		info, err := os.Stat(name)
		if err != nil {
			return err
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
			return errors.Errorf("%s does not belong to root", name)
		}
		if err := os.Chmod(name, 0o700); err != nil { //nolint:gosec // It is a directory.
			return err
		}
	}
	return nil
}

func isInstalled(name, checksum string) bool {
	info, err := os.Stat(name)
	if err != nil || info.Mode()&0o100 == 0 {
		return false
	}
	actual, err := host.Checksum(host.Local(), name)
	return err == nil && actual == checksum
}

// copyVerified gives the file its name only once it is whole and on the disk.
func copyVerified(content io.Reader, name, checksum string) error {
	pending := pendingIn(path.Dir(name))
	defer os.Remove(pending)
	actual, err := host.WriteStream(host.Local(), pending, 0o700, content)
	if err != nil {
		return err
	}
	if actual != checksum {
		return errors.Errorf("it arrived with the checksum %s", actual)
	}
	return host.Commit(host.Local(), pending, name)
}

// pendingIn returns a name that no other delivery uses. If this one dies, the file is pruned like an old agent.
func pendingIn(dir string) string { return path.Join(dir, "upload."+rand.Text()) }
