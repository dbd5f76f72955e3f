package download

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	maxRedirects = 10
	stallTimeout = time.Minute
)

// mirror is a place on a web server.
type mirror struct {
	clock       host.Clock
	base        *url.URL
	credentials job.Credentials
	transport   http.RoundTripper
}

func newMirror(h host.Host, source job.Source) (*mirror, error) {
	source, credentials := source.WithoutCredentials()
	base, err := url.Parse(source.URL)
	if err != nil {
		return nil, err
	}
	options := host.HTTPOptions{UseProxy: true, StallTimeout: stallTimeout, ExtraAuthorities: []byte(source.CABundle)}
	if source.ProxyURL != "" {
		if options.Proxy, err = url.Parse(source.ProxyURL); err != nil {
			return nil, err
		}
		if credentials.ProxyUsername != "" || credentials.ProxyPassword != "" {
			options.Proxy.User = url.UserPassword(credentials.ProxyUsername, credentials.ProxyPassword)
		}
	}
	return &mirror{clock: h, base: base, credentials: credentials, transport: h.HTTP(options)}, nil
}

// describe leaves out the query, in which object stores take their signatures.
func (m *mirror) describe(name string) string {
	address := m.base.JoinPath(name)
	address.RawQuery = ""
	return address.String()
}

func (*mirror) doubt(err error) error { return transient{error: err} }

func (m *mirror) open(ctx context.Context, name string) (io.ReadCloser, error) {
	address := m.base.JoinPath(name)
	// Object stores read a "+" in a path as a space, while every server reads "%2B" as a "+".
	address.RawPath = strings.ReplaceAll(address.EscapedPath(), "+", "%2B")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: m, CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return nil, explain(m.describe(name), err)
	}
	if response.StatusCode == http.StatusOK && response.ContentLength <= maxBytes {
		return response.Body, nil
	}
	_ = response.Body.Close()

	// The server's own words are left out, as they may repeat what it was sent.
	code := response.StatusCode
	err = errors.Errorf("%s answered %d %s", m.describe(name), code, http.StatusText(code))
	switch {
	case code == http.StatusOK:
		return nil, tooLarge(m.describe(name))
	case code == http.StatusNotFound:
		return nil, failure.Classify(job.VersionNotFound, err)
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		after := m.retryAfter(response.Header.Get("Retry-After"))
		if after > 0 {
			err = errors.Errorf("%v, and asked for a pause of %s", err, after)
		}
		return nil, transient{err, after}
	}
	return nil, err
}

// RoundTrip adds the credentials to each request for the mirror itself. net/http, left to pass them on through
// redirects, would also give them to its subdomains and other ports.
func (m *mirror) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Referer")
	switch c := m.credentials; {
	case !m.isOwn(request.URL):
	case c.Token != "":
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(c.Token))
	case c.Username != "" || c.Password != "":
		request.SetBasicAuth(c.Username, c.Password)
	}
	return m.transport.RoundTrip(request)
}

func (m *mirror) isOwn(address *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	upgraded := port(m.base) == "80" && port(address) == "443" && address.Scheme == "https"
	return strings.EqualFold(address.Hostname(), m.base.Hostname()) && (port(address) == port(m.base) || upgraded)
}

// retryAfter reads a number of seconds or a date. Anything else asks for no pause.
func (m *mirror) retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(0, date.Sub(m.clock.Now()).Round(time.Second))
	}
	return 0
}

var errBadRedirect = errors.New("refusing to follow the redirect")

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	// Unless it is pinned, the checksum comes from the same place as the file, so only TLS vouches for either.
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.Wrap(errBadRedirect, "it leads from https to http")
	}
	if len(earlier) >= maxRedirects {
		return errors.Wrapf(errBadRedirect, "there have been %d", len(earlier))
	}
	return nil
}

// explain rewords the failure of a request, which net/http reports with the last URL and any signature in it.
func explain(origin string, err error) error {
	if wrapper := (*url.Error)(nil); errors.As(err, &wrapper) {
		err = wrapper.Err
	}
	err = errors.Wrapf(err, "failed to fetch %s", origin)
	var untrusted *tls.CertificateVerificationError
	if errors.Is(err, errBadRedirect) || errors.As(err, &untrusted) {
		return err
	}
	return transient{error: err}
}
