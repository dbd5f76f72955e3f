// Package download fetches a file that has its SHA-256 checksum beside it, as Kubernetes releases do.
package download

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	maxBytes         = 1 << 30
	maxChecksumBytes = 1 << 10
	maxRedirects     = 10
	stallTimeout     = time.Minute
)

// transient marks an error that may pass.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// MayPass reports whether another attempt could succeed where the one that returned err did not.
func MayPass(err error) bool { return errors.As(err, &transient{}) }

// Verified makes one attempt to stream source into an executable file, and returns its checksum. After an error
// there is no such file.
func Verified(ctx context.Context, h host.Host, source *url.URL, file string) (checksum string, err error) {
	defer func() {
		if err != nil {
			_ = h.RemoveAll(file) // The next attempt removes it too.
			err = failure.Classify(job.DownloadFailed, err)
		}
	}()

	want, err := fetchChecksum(ctx, h, source)
	if err != nil {
		return "", err
	}
	body, err := open(ctx, h, source)
	if err != nil {
		return "", err
	}
	defer body.Close()

	limited := &io.LimitedReader{R: body, N: maxBytes + 1}
	got, err := host.WriteStream(h, file, 0o700, limited)
	var disk *fs.PathError
	switch {
	case errors.As(err, &disk):
		return "", errors.Wrapf(err, "failed to store %s", source.Redacted())
	case err != nil:
		return "", transient{errors.Wrapf(err, "the download of %s broke off", source.Redacted())}
	case limited.N == 0:
		return "", tooLarge(source)
	case got != want:
		// Without a Content-Length, this is also how a file that was cut short shows.
		return "", transient{failure.Errorf(job.ChecksumMismatch, "%s has the checksum %s, but its .sha256 says %s", source.Redacted(), got, want)}
	}
	return got, nil
}

func fetchChecksum(ctx context.Context, h host.Host, source *url.URL) (string, error) {
	beside := *source
	beside.Path, beside.RawPath = source.Path+".sha256", ""
	body, err := open(ctx, h, &beside)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxChecksumBytes))
	if err != nil {
		return "", transient{errors.Wrapf(err, "the download of %s broke off", beside.Redacted())}
	}

	// Mirrors often write it with sha256sum, which adds the file's name.
	if fields := strings.Fields(string(data)); len(fields) > 0 {
		if sum, err := hex.DecodeString(fields[0]); err == nil && len(sum) == sha256.Size {
			return hex.EncodeToString(sum), nil
		}
	}
	return "", failure.Errorf(job.ChecksumMismatch, "%s does not hold a SHA-256 checksum", beside.Redacted())
}

var errBadRedirect = errors.New("refusing to follow the redirect")

func open(ctx context.Context, h host.Host, source *url.URL) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	client := http.Client{
		Transport:     h.HTTP(host.HTTPOptions{UseProxy: true, StallTimeout: stallTimeout}),
		CheckRedirect: checkRedirect,
	}
	response, err := client.Do(request)
	if err != nil {
		var untrusted *tls.CertificateVerificationError
		if errors.Is(err, errBadRedirect) || errors.As(err, &untrusted) {
			return nil, err
		}
		return nil, transient{err}
	}
	if response.StatusCode == http.StatusOK && response.ContentLength <= maxBytes {
		return response.Body, nil
	}
	_ = response.Body.Close()

	err = errors.Errorf("%s answered %s", source.Redacted(), response.Status)
	switch code := response.StatusCode; {
	case code == http.StatusOK:
		return nil, tooLarge(source)
	case code == http.StatusNotFound:
		return nil, failure.Classify(job.VersionNotFound, err)
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return nil, transient{err}
	}
	return nil, err
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	// The checksum comes from the same place as the file, so only TLS vouches for either.
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.Wrap(errBadRedirect, "it leads from https to http")
	}
	if len(earlier) >= maxRedirects {
		return errors.Wrapf(errBadRedirect, "there have been %d", len(earlier))
	}
	return nil
}

func tooLarge(source *url.URL) error {
	return errors.Errorf("%s is larger than the limit of 1 GiB", source.Redacted())
}
