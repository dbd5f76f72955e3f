package mirror

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

const (
	attempts     = 4
	maxRedirects = 10
	maxPause     = time.Minute

	// maxTextBytes is more than a checksum or a version list takes.
	maxTextBytes = 1 << 10
)

var (
	errNotFound    = errors.New("404 Not Found")
	errStalled     = errors.New("the source has stopped answering")
	errBadRedirect = errors.New("refusing to follow the redirect")
)

// source is a web server that is laid out like the official one. The agent has its own client, which cannot resume
// and runs only on Linux.
type source struct {
	base     *url.URL
	client   *http.Client
	progress io.Writer

	// pause is the first between two attempts, and stall how long the server may stay silent.
	pause, stall time.Duration
	maxBytes     int64
}

func newSource(address string, progress io.Writer) (*source, error) {
	base, err := url.Parse(strings.TrimSpace(cmp.Or(address, policy.OfficialSource)))
	if err != nil || (base.Scheme != "https" && base.Scheme != "http") || base.Hostname() == "" {
		// It is not quoted, since it may hold a password.
		return nil, errors.Errorf("the source is not an https or http URL such as %s", policy.OfficialSource)
	}
	if progress == nil {
		progress = io.Discard
	}
	return &source{base: base, client: &http.Client{CheckRedirect: checkRedirect}, progress: progress, pause: 2 * time.Second, stall: time.Minute, maxBytes: 1 << 30}, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer")
	// Unless it is pinned, the checksum comes from the same place as the file, so only TLS vouches for either.
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.Wrap(errBadRedirect, "it leads from https to http")
	}
	if len(earlier) >= maxRedirects {
		return errors.Wrapf(errBadRedirect, "there have been %d", len(earlier))
	}
	return nil
}

// describe leaves out the login, and the query in which object stores take their signatures.
func (s *source) describe(name string) string {
	address := s.base.JoinPath(name)
	address.User, address.RawQuery = nil, ""
	return address.String()
}

func (s *source) report(format string, args ...any) {
	_, _ = fmt.Fprintf(s.progress, format+"\n", args...)
}

// transient marks an error that may pass, no sooner than after that time.
type transient struct {
	error
	after time.Duration
}

func (t transient) Unwrap() error { return t.error }

// retry repeats an attempt at a file for as long as its errors may pass.
func (s *source) retry(ctx context.Context, name string, attempt func() error) error {
	for n, pause := 1, s.pause; ; n, pause = n+1, 2*pause {
		var passing transient
		err := errors.Wrap(attempt(), s.describe(name))
		if n == attempts || !errors.As(err, &passing) || passing.after > maxPause || ctx.Err() != nil {
			return err
		}
		wait := max(pause, passing.after)
		s.report("Trying again in %s: %v", wait, err)
		select {
		case <-ctx.Done():
			return errors.WithStack(ctx.Err())
		case <-time.After(wait):
		}
	}
}

// get asks for a file from an offset on, and has read take an answer that is about its content.
func (s *source) get(ctx context.Context, name string, offset int64, read func(*http.Response, io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.stall, func() { cancel(errStalled) })
	defer silence.Stop()

	address := s.base.JoinPath(name)
	// Object stores read a "+" in a path as a space, while every server reads "%2B" as a "+".
	address.RawPath = strings.ReplaceAll(address.EscapedPath(), "+", "%2B")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return errors.WithStack(err)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := s.client.Do(request) //nolint:bodyclose // The deferred call below closes it.
	if err != nil {
		return explain(ctx, err)
	}
	defer response.Body.Close()

	// The server's own words are left out, as they could be anything.
	code := response.StatusCode
	err = errors.Errorf("%d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusOK, offset > 0 && (code == http.StatusPartialContent || code == http.StatusRequestedRangeNotSatisfiable):
		return read(response, readerFunc(func(p []byte) (int, error) {
			silence.Reset(s.stall)
			n, err := response.Body.Read(p)
			if err != nil && !errors.Is(err, io.EOF) {
				err = explain(ctx, errors.Wrap(err, "the download broke off"))
			}
			return n, err
		}))
	case code == http.StatusNotFound:
		return errNotFound
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return transient{err, time.Duration(seconds) * time.Second}
	default:
		return err
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// explain rewords the failure of a request, which net/http reports with the last URL and any signature in it.
func explain(ctx context.Context, err error) error {
	if wrapper := (*url.Error)(nil); errors.As(err, &wrapper) {
		err = wrapper.Err
	}
	var untrusted *tls.CertificateVerificationError
	switch {
	case errors.Is(err, errBadRedirect) || errors.As(err, &untrusted):
		return err
	case ctx.Err() != nil:
		return transient{error: context.Cause(ctx)}
	default:
		return transient{error: err}
	}
}

// text reads a short file.
func (s *source) text(ctx context.Context, name string) (string, error) {
	var text []byte
	err := s.retry(ctx, name, func() error {
		return s.get(ctx, name, 0, func(_ *http.Response, body io.Reader) (err error) {
			text, err = io.ReadAll(io.LimitReader(body, maxTextBytes))
			return err
		})
	})
	return string(text), err
}
