// Package download fetches the binaries of a Kubernetes release from a mirror or a directory, and keeps only
// what matches its SHA-256 checksum.
package download

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// place is laid out like https://dl.k8s.io/release. Names are relative to it.
type place interface {
	open(ctx context.Context, name string) (io.ReadCloser, error)
	// describe says where a file is, without any secret.
	describe(name string) string
	// doubt marks the error for a file that arrived damaged, if the next copy could be whole.
	doubt(err error) error
}

// Release is one version in a source, for the architecture of a host.
type Release struct {
	host   host.Host
	source job.Source
	place  place
	dir    string
}

// Open returns a version in a valid source. It fetches nothing yet.
func Open(h host.Host, source job.Source, version string) (*Release, error) {
	r := &Release{
		host: h, source: source, place: directory{h, source.Directory},
		dir: path.Join(cmp.Or(source.ArtifactVersion, version), "bin", "linux", h.Architecture()),
	}
	var err error
	if source.Directory == "" {
		r.place, err = newMirror(h, source)
	}
	return r, err
}

// Pin returns the checksum to which a source pins a binary, and "" if it pins none at all.
func Pin(source job.Source, architecture, binary string) (string, error) {
	key := architecture + "/" + binary
	if len(source.Checksums) > 0 && source.Checksums[key] == "" {
		return "", failure.Errorf(job.ChecksumMismatch, "checksums are pinned for this version, but none for %s", key)
	}
	return strings.ToLower(source.Checksums[key]), nil
}

// Describe says where a binary comes from.
func (r *Release) Describe(binary string) string { return r.place.describe(path.Join(r.dir, binary)) }

// Fetch makes one attempt to stream a binary into an executable file, and returns its checksum. After an error
// there is no such file.
func (r *Release) Fetch(ctx context.Context, binary, file string) (checksum string, err error) {
	defer func() {
		if err != nil {
			_ = r.host.RemoveAll(file) // The next attempt removes it too.
			err = failure.Classify(job.DownloadFailed, err)
		}
	}()

	want, authority, err := r.checksum(ctx, binary)
	if err != nil {
		return "", err
	}
	body, err := r.place.open(ctx, path.Join(r.dir, binary))
	if err != nil {
		return "", err
	}
	defer body.Close()

	limited := &io.LimitedReader{R: body, N: web.MaxBytes + 1}
	got, err := host.WriteStream(r.host, file, 0o700, limited)
	var disk *fs.PathError
	switch origin := r.Describe(binary); {
	case errors.As(err, &disk):
		return "", errors.Wrapf(err, "failed to store %s", origin)
	case err != nil:
		return "", r.place.doubt(errors.Wrapf(err, "the download of %s broke off", origin))
	case limited.N == 0:
		return "", tooLarge(origin)
	case got != want:
		// Without a Content-Length, this is also how a file that was cut short shows.
		return "", r.place.doubt(failure.Errorf(job.ChecksumMismatch, "%s has the checksum %s, but %s says %s", origin, got, authority, want))
	}
	return got, nil
}

// checksum returns what a binary's checksum has to be, and who says so.
func (r *Release) checksum(ctx context.Context, binary string) (sum, authority string, err error) {
	if pin, err := Pin(r.source, r.host.Architecture(), binary); pin != "" || err != nil {
		return pin, "its pin", err
	}
	beside := binary + ".sha256"
	body, err := r.place.open(ctx, path.Join(r.dir, beside))
	if err != nil {
		return "", "", err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, web.MaxTextBytes))
	if err != nil {
		return "", "", r.place.doubt(errors.Wrapf(err, "the download of %s broke off", r.Describe(beside)))
	}
	if sum := web.ChecksumIn(string(data)); sum != "" {
		return sum, "its .sha256", nil
	}
	return "", "", failure.Errorf(job.ChecksumMismatch, "%s does not hold a SHA-256 checksum", r.Describe(beside))
}

func tooLarge(origin string) error {
	return errors.Errorf("%s is larger than the limit of 1 GiB", origin)
}
