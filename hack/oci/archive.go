// Package oci writes images of static programs as OCI archives, with no daemon and no base image.
// The same programs always give the same archive.
package oci

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/pkg/errors"
)

// containerdName is the annotation from which containerd and Docker take an imported image's name.
const containerdName = "io.containerd.image.name"

// WriteArchive writes the images, one for each architecture, to path as one multi-architecture image.
// reference names it in full, with registry and tag.
func WriteArchive(path, reference string, images ...Image) error {
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return errors.Wrapf(err, "%q is not a registry, a repository and a tag", reference)
	}
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		built, err := image.build()
		if err != nil {
			return errors.Wrapf(err, "building the image for %s", image.Architecture)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        built,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: image.Architecture}},
		})
	}

	dir, err := os.MkdirTemp("", "oci-layout-")
	if err != nil {
		return errors.WithStack(err)
	}
	defer os.RemoveAll(dir)
	root, err := layout.Write(dir, empty.Index)
	if err != nil {
		return errors.Wrap(err, "creating the image layout")
	}
	names := map[string]string{containerdName: reference, ocispec.AnnotationRefName: tag.TagStr()}
	if err := root.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return errors.Wrap(err, "writing the image layout")
	}
	return errors.Wrapf(pack(path, os.DirFS(dir)), "writing %s", path)
}

func pack(path string, files fs.FS) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer out.Close()
	archive := tar.NewWriter(out)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return addFile(archive, name, 0o644, file)
	})
	if err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return out.Close()
}

// addFile leaves out the file's owner and times, which differ from build to build.
func addFile(archive *tar.Writer, name string, mode int64, file fs.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
