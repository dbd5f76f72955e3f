package host

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sys/unix"
)

// Local returns the machine that this process runs on.
func Local() Host { return local{} }

type local struct{}

func (local) Architecture() string                       { return runtime.GOARCH }
func (local) Executable() (string, error)                { return os.Executable() }
func (local) LookPath(name string) (string, error)       { return exec.LookPath(name) }
func (local) Now() time.Time                             { return time.Now() }
func (local) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (local) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func (local) Resolve(path string) (string, error)        { return filepath.EvalSymlinks(path) }
func (local) MkdirAll(path string) error                 { return os.MkdirAll(path, 0o700) }
func (local) Rename(from, to string) error               { return os.Rename(from, to) }
func (local) RemoveAll(path string) error                { return os.RemoveAll(path) }

func (local) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (local) Run(ctx context.Context, command Command) error {
	cmd := exec.CommandContext(ctx, command.Path, command.Args...)
	cmd.Env = append(os.Environ(), command.Env...)
	cmd.Stdout, cmd.Stderr = command.Stdout, command.Stderr
	// A child of the program may keep its output open for ever.
	cmd.WaitDelay = 5 * time.Second
	return cmd.Run()
}

func (local) OpenFile(path string, flag int, mode fs.FileMode) (io.ReadWriteCloser, error) {
	file, err := os.OpenFile(path, flag, mode)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (local) CopyAttributes(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	// The owner goes first, because changing it clears bits of the mode.
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		if err := os.Chown(to, int(stat.Uid), int(stat.Gid)); err != nil {
			return err
		}
	}
	if err := os.Chmod(to, info.Mode()); err != nil {
		return err
	}

	// Systems differ in the error by which they say that a file has no label.
	const attribute = "security.selinux"
	label := make([]byte, 4096)
	if size, err := unix.Getxattr(from, attribute, label); err == nil {
		// A file system that is mounted with one label for all its files reports it, but stores none.
		if err := unix.Setxattr(to, attribute, label[:size], 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
			return errors.Wrapf(err, "failed to set the SELinux label of %s", to)
		}
	}
	return nil
}

func (local) Free(path string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:gosec,unconvert // No disk has 2^63 bytes, and the types differ by platform.
}

func (local) Capacity(path string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(stat.Blocks) * int64(stat.Bsize), nil //nolint:gosec,unconvert // As in Free.
}

func (local) HasAddress(ctx context.Context, name string) (bool, error) {
	addresses, err := net.DefaultResolver.LookupIP(ctx, "ip", name)
	if err != nil {
		return false, err
	}
	own, err := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && !network.IP.IsLoopback() && slices.ContainsFunc(addresses, network.IP.Equal)
	}), err
}

func (local) Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (local) TryLock(path string) (func(), error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, errors.Wrapf(err, "failed to lock %s", path)
	}
	return func() { _ = file.Close() }, nil
}
