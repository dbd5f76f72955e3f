package mirror

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
)

const (
	attempts = 4
	maxPause = time.Minute
)

var (
	errNotFound = errors.New("404 Not Found")
	errStalled  = errors.New("the source has stopped answering")
)

// source is a web server that is laid out like the official one.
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
	return &source{base: base, client: &http.Client{CheckRedirect: web.CheckRedirect}, progress: progress, pause: 2 * time.Second, stall: web.StallTimeout, maxBytes: web.MaxBytes}, nil
}

func (s *source) describe(name string) string { return web.Describe(s.base, name) }

func (s *source) report(format string, args ...any) {
	_, _ = fmt.Fprintf(s.progress, format+"\n", args...)
}

// retry repeats an attempt at a file for as long as its errors may pass.
func (s *source) retry(ctx context.Context, name string, attempt func() error) error {
	for n, pause := 1, s.pause; ; n, pause = n+1, 2*pause {
		err := errors.Wrap(attempt(), s.describe(name))
		after, mayPass := web.MayPass(err)
		if n == attempts || !mayPass || after > maxPause || ctx.Err() != nil {
			return err
		}
		wait := max(pause, after)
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

	request, err := web.NewRequest(ctx, s.base, name)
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
	switch after, busy := web.Busy(response, time.Now()); {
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
	case busy:
		return web.Transient(err, after)
	default:
		return err
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// explain blames the silence that has ended a request, and not what that has made fail.
func explain(ctx context.Context, err error) error {
	return web.Explain(cmp.Or(context.Cause(ctx), err))
}

// text reads a short file.
func (s *source) text(ctx context.Context, name string) (string, error) {
	var text []byte
	err := s.retry(ctx, name, func() error {
		return s.get(ctx, name, 0, func(_ *http.Response, body io.Reader) (err error) {
			text, err = io.ReadAll(io.LimitReader(body, web.MaxTextBytes))
			return err
		})
	})
	return string(text), err
}
