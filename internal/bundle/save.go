package bundle

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/pkg/errors"
)

// Save writes the bundle as a gzipped tar file that only its owner can read. The file appears whole or not at all,
// and replaces nothing: the error is then fs.ErrExist.
func (b *Bundle) Save(name string) error {
	file, err := os.CreateTemp(filepath.Dir(name), ".inplace-bundle-*")
	if err != nil {
		return errors.WithStack(err)
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(b.pack(file), file.Sync(), file.Close()); err != nil {
		return errors.Wrapf(err, "writing %s", name)
	}
	if err := os.Link(file.Name(), name); err == nil || errors.Is(err, fs.ErrExist) {
		return errors.WithStack(err)
	}
	return claimAndRename(file.Name(), name)
}

// claimAndRename is for a file system without links, as on a memory stick. The file is empty for a moment.
func claimAndRename(from, to string) error {
	claim, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errors.WithStack(err)
	}
	if err := cmp.Or(claim.Close(), os.Rename(from, to)); err != nil {
		_ = os.Remove(to) // The first error says more.
		return errors.WithStack(err)
	}
	return nil
}

func (b *Bundle) pack(to io.Writer) error {
	index, err := json.MarshalIndent(b.Index, "", "  ")
	if err != nil {
		return err
	}
	files := maps.Clone(b.files)
	files["index.json"] = append(index, '\n')

	packed := gzip.NewWriter(to)
	archive := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: path.Join(b.Cluster+"-bundle", name), Mode: 0o600, Size: int64(len(files[name])), ModTime: b.SavedAt.Truncate(time.Second)}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), packed.Close())
}
