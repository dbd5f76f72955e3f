package artifacts

import (
	"archive/tar"
	"bytes"
	_ "crypto/sha256" // go-digest uses it without importing it.
	"debug/elf"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/pkg/errors"
)

// ManifestFile is the name of the manifest in an image's directory.
const ManifestFile = "manifest.json"

// image is an OCI image of one layer, being put together.
type image struct {
	// rootFS is where shared libraries are taken from.
	rootFS     string
	entrypoint string
	user       string
	// files holds the source of each file, and links the target of each symbolic link, by path in the image.
	files, links map[string]string
}

func newImage(rootFS string) *image {
	return &image{rootFS: rootFS, files: map[string]string{}, links: map[string]string{}}
}

// addProgram adds an ELF file and what it needs to run.
func (i *image) addProgram(path, source string) error {
	if _, added := i.files[path]; added {
		return nil
	}
	i.files[path] = source
	return i.addNeedsOf(source)
}

// addNeedsOf adds the loader and the libraries that an ELF file names.
func (i *image) addNeedsOf(source string) error {
	program, err := elf.Open(source)
	if err != nil {
		return errors.Wrapf(err, "reading %s", source)
	}
	defer program.Close()

	needs, err := program.ImportedLibraries()
	if err != nil {
		return errors.Wrapf(err, "reading %s", source)
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(segment.Open())
			if err != nil {
				return errors.Wrapf(err, "reading %s", source)
			}
			needs = append(needs, strings.TrimRight(string(loader), "\x00"))
		}
	}
	for _, need := range needs {
		found, _ := filepath.Glob(filepath.Join(i.rootFS, "usr/lib/*-linux-gnu", filepath.Base(need)))
		if len(found) == 0 {
			return errors.Errorf("%s needs %s, which the nodes' root file system lacks", source, need)
		}
		if !filepath.IsAbs(need) {
			need = strings.TrimPrefix(found[0], i.rootFS)
		}
		if err := i.addProgram(need, found[0]); err != nil {
			return err
		}
	}
	return nil
}

// write creates the image's directory, as Nodes.Images describes it.
func (i *image) write(dir string) error {
	layer, err := i.layer()
	if err != nil {
		return errors.Wrap(err, "writing a layer")
	}
	config := ocispec.Image{
		Platform: ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH},
		Config:   ocispec.ImageConfig{Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"}, Entrypoint: strings.Fields(i.entrypoint), User: i.user},
		RootFS:   ocispec.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
	}
	configJSON, err := json.Marshal(config)
	if err != nil {
		return errors.WithStack(err)
	}

	files := map[string][]byte{}
	blob := func(mediaType string, content []byte) ocispec.Descriptor {
		descriptor := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(content), Size: int64(len(content))}
		files[descriptor.Digest.String()] = content
		return descriptor
	}
	manifest, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: ocispec.MediaTypeImageManifest,
		Config:    blob(ocispec.MediaTypeImageConfig, configJSON),
		// Not compressed: it never leaves the machine, whose CPU is the scarce thing.
		Layers: []ocispec.Descriptor{blob(ocispec.MediaTypeImageLayer, layer)},
	})
	if err != nil {
		return errors.WithStack(err)
	}
	blob(ocispec.MediaTypeImageManifest, manifest)
	files[ManifestFile] = manifest

	if err := os.Mkdir(dir, 0o755); err != nil {
		return errors.WithStack(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return errors.WithStack(err)
		}
	}
	return nil
}

func (i *image) layer() ([]byte, error) {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(i.files)) {
		content, err := os.ReadFile(i.files[path])
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(i.links)) {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: path[1:], Linkname: i.links[path], Mode: 0o777}); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return layer.Bytes(), err
}
