// Package artifacts fetches and builds what the lab runs. It is the only part of the lab that uses the network.
package artifacts

import (
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"golang.org/x/sys/unix"
)

// Cache is a directory of artifacts that any number of labs may fill and read at once.
type Cache struct {
	Dir string
	// Log is told of everything slow.
	Log *log.Logger
}

// UserCache returns the cache of the current user.
func UserCache(log *log.Logger) (*Cache, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return nil, errors.Wrap(err, "finding a cache directory; set XDG_CACHE_HOME")
	}
	return &Cache{Dir: filepath.Join(base, "cluster-api-inplace"), Log: log}, nil
}

// ensure returns the path of the file or directory called name, first calling create if there is none.
// create makes it at out and may use scratch as it likes. An entry appears whole or not at all.
func (c *Cache) ensure(name string, create func(out, scratch string) error) (string, error) {
	path := filepath.Join(c.Dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	unlock, err := lock(path)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	// The name is fixed so that what an interrupted run left is cleared by the next.
	scratch := path + ".partial"
	if err := os.RemoveAll(scratch); err != nil {
		return "", errors.WithStack(err)
	}
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return "", errors.WithStack(err)
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, "out")
	if err := create(out, scratch); err != nil {
		return "", errors.Wrapf(err, "preparing %s", name)
	}
	return path, errors.WithStack(os.Rename(out, path))
}

// lock waits until no other process is working on path.
func lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, errors.WithStack(err)
	}
	file, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		file.Close()
		return nil, errors.Wrapf(err, "locking %s", path)
	}
	return func() { file.Close() }, nil
}

// linkOrCopy gives the executable at from a second name.
func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return errors.WithStack(err)
	}
	defer source.Close()
	return writeExecutable(to, source)
}

func writeExecutable(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return errors.WithStack(err)
	}
	if _, err := io.Copy(file, content); err != nil {
		file.Close()
		return errors.Wrapf(err, "writing %s", path)
	}
	return errors.WithStack(file.Close())
}
