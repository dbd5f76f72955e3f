package backup

import (
	"io/fs"
	"net/url"
	"path"
	"slices"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// Kind is what a File is for.
type Kind string

// The kinds of files.
const (
	Binary        Kind = "Binary"
	KubeletConfig Kind = "KubeletConfig"
	Credential    Kind = "Credential"
	Manifest      Kind = "Manifest"
	Program       Kind = "Program"
)

// File is one file of the node.
type File struct {
	Kind Kind `json:"kind"`
	// Name is that of the binary or component, if it is one's.
	Name string `json:"name,omitempty"`
	// Path leads to it without symbolic links.
	Path string `json:"path"`
	// Checksum is empty if the node had no such file.
	Checksum string `json:"checksum,omitempty"`

	// dir is that of its backup.
	dir string
}

// Find returns the File of a binary or component, and the zero File if there is none.
func (b *Backup) Find(name string) File {
	if i := slices.IndexFunc(b.Files, func(f File) bool { return f.Name == name }); i >= 0 {
		return b.Files[i]
	}
	return File{}
}

// Copy returns where the backup keeps the file.
func (f File) Copy() string { return f.copyIn(f.dir) }

func (f File) copyIn(dir string) string { return path.Join(dir, url.PathEscape(f.Path[1:])) }

func (f *File) save(files host.Files, dir string) error {
	resolved, err := files.Resolve(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	f.Path = resolved
	if f.Checksum, err = host.Copy(files, f.Path, f.copyIn(dir)); err != nil {
		return err
	}
	return files.Sync(f.copyIn(dir))
}

// Changed reports whether the node's file is not the one in the backup. One that cannot be read is not.
func (f File) Changed(files host.Files) bool {
	checksum, err := host.Checksum(files, f.Path)
	return checksum != f.Checksum || (err != nil && !errors.Is(err, fs.ErrNotExist))
}

// Verify fails if the backup's copy has been damaged.
func (f File) Verify(files host.Files) error {
	if f.Checksum == "" {
		return nil
	}
	checksum, err := host.Checksum(files, f.copyIn(f.dir))
	if err == nil && checksum != f.Checksum {
		err = errors.Errorf("%s has changed since it was written", f.copyIn(f.dir))
	}
	return errors.Wrapf(err, "the backup of %s is damaged", f.Path)
}

// Restore puts the file back atomically and durably, or removes it if there was none.
func (f File) Restore(files host.Files) error {
	if f.Checksum == "" {
		return host.Remove(files, f.Path)
	}
	checksum, err := host.Copy(files, f.copyIn(f.dir), host.Beside(f.Path))
	if err == nil && checksum != f.Checksum {
		err = errors.Errorf("%s has changed since it was written", f.copyIn(f.dir))
	}
	if err == nil {
		err = host.Commit(files, host.Beside(f.Path), f.Path)
	}
	return errors.Wrapf(err, "failed to restore %s", f.Path)
}
