package mirror

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Publish serves the download of a program's release, and returns its entry for a ReleaseCatalog.
func (m *Mirror) Publish(name job.ProgramName, version string, download []byte) *inplacev1.Program {
	m.programs.Store(job.Program{Name: name, Version: version}.Path(runtime.GOARCH), download)
	checksum := inplacev1.SHA256(fmt.Sprintf("%x", sha256.Sum256(download)))
	return &inplacev1.Program{Version: version, Checksums: inplacev1.ArchitectureChecksums{AMD64: checksum, ARM64: checksum}}
}

func (m *Mirror) serveProgram(w http.ResponseWriter, r *http.Request) {
	if download, published := m.programs.Load(strings.TrimPrefix(r.URL.Path, "/release/")); published {
		_, _ = w.Write(download.([]byte))
	} else {
		http.NotFound(w, r)
	}
}

// Archive returns a .tar.gz of executables, which is the same for the same files.
func Archive(files map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}); err != nil {
			return nil, errors.WithStack(err)
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, errors.WithStack(err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, errors.WithStack(err)
	}
	err = compressor.Close()
	return out.Bytes(), errors.WithStack(err)
}
