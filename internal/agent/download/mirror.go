package download

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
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
	options := host.HTTPOptions{UseProxy: true, StallTimeout: web.StallTimeout, ExtraAuthorities: []byte(source.CABundle)}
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

func (m *mirror) describe(name string) string { return web.Describe(m.base, name) }

func (*mirror) doubt(err error) error { return web.Transient(err, 0) }

func (m *mirror) open(ctx context.Context, name string) (io.ReadCloser, error) {
	request, err := web.NewRequest(ctx, m.base, name)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: m, CheckRedirect: web.CheckRedirect}).Do(request)
	if err != nil {
		return nil, errors.Wrapf(web.Explain(err), "failed to fetch %s", m.describe(name))
	}
	if response.StatusCode == http.StatusOK && response.ContentLength <= web.MaxBytes {
		return response.Body, nil
	}
	_ = response.Body.Close()

	// The server's own words are left out, as they may repeat what it was sent.
	code := response.StatusCode
	err = errors.Errorf("%s answered %d %s", m.describe(name), code, http.StatusText(code))
	switch after, busy := web.Busy(response, m.clock.Now()); {
	case code == http.StatusOK:
		return nil, tooLarge(m.describe(name))
	case code == http.StatusNotFound:
		return nil, failure.Classify(job.VersionNotFound, err)
	case busy:
		if after > 0 {
			err = errors.Errorf("%v, and asked for a pause of %s", err, after)
		}
		return nil, web.Transient(err, after)
	}
	return nil, err
}

// RoundTrip adds the credentials to each request for the mirror itself. net/http, left to pass them on through
// redirects, would also give them to its subdomains and other ports.
func (m *mirror) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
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
