package oci

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// user is "nonroot" of the distroless images. It is a number so that a kubelet can verify runAsNonRoot.
const user = "65532:65532"

// Image is a Linux image that holds nothing but programs, all in its root directory.
type Image struct {
	Architecture string
	// Entrypoint is the name of one of the programs.
	Entrypoint string
	// Programs holds the path of each program on this machine, by its name in the image.
	Programs map[string]string
	// Aliases holds the name of a program by a second name for it.
	Aliases map[string]string
	Labels  map[string]string
}

func (i Image) build() (v1.Image, error) {
	content, err := i.layer()
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           "linux",
		Architecture: i.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{"/" + i.Entrypoint}, User: user, WorkingDir: "/", Labels: i.Labels},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func (i Image) layer() ([]byte, error) {
	const mode = 0o555
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, name := range slices.Sorted(maps.Keys(i.Programs)) {
		program, err := os.Open(i.Programs[name])
		if err != nil {
			return nil, err
		}
		err = addFile(archive, name, mode, program)
		_ = program.Close() // It was only read.
		if err != nil {
			return nil, err
		}
	}
	// Hard links, since a symbolic one breaks when it is copied out of the image.
	for _, name := range slices.Sorted(maps.Keys(i.Aliases)) {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: i.Aliases[name], Mode: mode}); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return layer.Bytes(), err
}
