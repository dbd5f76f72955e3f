package host

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/pkg/errors"
)

// maxReadBytes is far more than any configuration file or journal holds.
const maxReadBytes = 16 << 20

// ReadFile reads a small file.
func ReadFile(files Files, name string) ([]byte, error) {
	file, err := files.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxReadBytes+1))
	if len(data) > maxReadBytes {
		return nil, errors.Errorf("%s is larger than %d bytes", name, maxReadBytes)
	}
	return data, err
}

// Exists reports whether there is a file or directory by that name.
func Exists(files Files, name string) (bool, error) {
	_, err := files.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Unchanged reports whether two looks, under whichever names, were at the same file with no write in between.
func Unchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// Checksum returns a file's SHA-256 checksum in hexadecimal.
func Checksum(files Files, name string) (string, error) {
	file, err := files.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// WriteStream writes a new file and returns the checksum of what it wrote. The file is not yet durable.
func WriteStream(files Files, name string, mode fs.FileMode, content io.Reader) (string, error) {
	// A leftover may have another mode, or be a link to somewhere else.
	if err := files.RemoveAll(name); err != nil {
		return "", err
	}
	file, err := files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(file, hash), content); err != nil {
		_ = file.Close()
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), file.Close()
}

// Beside returns the name under which a file's replacement is prepared. It is in the same directory, because a
// rename is atomic only within one file system, and hidden, so that the kubelet takes it for no manifest.
func Beside(name string) string { return path.Join(path.Dir(name), "."+path.Base(name)+".inplace") }

// Copy streams one file into a new one with the same owner, mode and label, and returns the checksum. The copy
// is not yet durable. After an error there is none.
func Copy(files Files, from, to string) (string, error) {
	source, err := files.OpenFile(from, os.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer source.Close()
	checksum, err := WriteStream(files, to, 0o600, source)
	if err == nil {
		err = files.CopyAttributes(from, to)
	}
	if err != nil {
		_ = files.RemoveAll(to) // It may be what has filled the disk.
	}
	return checksum, err
}

// Remove removes a file or directory durably. It does not touch a file system on which there is none, since
// that fails where it is read-only.
func Remove(files Files, name string) error {
	if exists, err := Exists(files, name); !exists {
		return err
	}
	if err := files.RemoveAll(name); err != nil {
		return err
	}
	return files.Sync(path.Dir(name))
}

// Move renames a file or directory durably, within its directory.
func Move(files Files, from, to string) error {
	if err := files.Rename(from, to); err != nil {
		return err
	}
	return files.Sync(path.Dir(to))
}

// Commit puts a finished file in the place of another in the same directory. Whenever the power fails, that
// place holds either all of the old file or all of the new one.
func Commit(files Files, finished, name string) error {
	if err := files.Sync(finished); err != nil {
		return err
	}
	return Move(files, finished, name)
}

// WriteFile replaces a small file atomically and durably.
func WriteFile(files Files, name string, mode fs.FileMode, data []byte) error {
	pending := Beside(name)
	if _, err := WriteStream(files, pending, mode, bytes.NewReader(data)); err != nil {
		_ = files.RemoveAll(pending) // The next attempt removes it too.
		return err
	}
	return Commit(files, pending, name)
}

// MakeDir creates a directory durably.
func MakeDir(files Files, name string) error {
	if exists, err := Exists(files, name); exists || err != nil {
		return err
	}
	parent := path.Dir(name)
	if err := MakeDir(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(name); err != nil {
		return err
	}
	return files.Sync(parent)
}

// List returns the entries of a directory, and none if there is no such directory.
func List(files Files, dir string) ([]fs.FileInfo, error) {
	entries, err := files.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var infos []fs.FileInfo
	for _, entry := range entries {
		// An entry without information has just been renamed or removed.
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos, nil
}

// Size adds up the files below a directory, which need not exist.
func Size(files Files, dir string) (int64, error) {
	entries, err := List(files, dir)
	var total int64
	for _, entry := range entries {
		size := entry.Size()
		if entry.IsDir() {
			if size, err = Size(files, path.Join(dir, entry.Name())); err != nil {
				return 0, err
			}
		}
		total += size
	}
	return total, err
}

// KeepNewest removes all but the newest entries of a directory. The entry named spare stays, and does not count.
func KeepNewest(files Files, dir string, keep int, spare string) error {
	infos, err := List(files, dir)
	if err != nil {
		return err
	}
	infos = slices.DeleteFunc(infos, func(info fs.FileInfo) bool { return info.Name() == spare })
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos[min(keep, len(infos)):] {
		if err := files.RemoveAll(path.Join(dir, info.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Device identifies the file system that holds a path.
func Device(files Files, name string) (uint64, error) {
	info, err := files.Stat(name)
	if err != nil {
		return 0, err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, errors.Errorf("there is no telling which file system holds %s", name)
	}
	return uint64(stat.Dev), nil //nolint:unconvert // The type differs by platform.
}
