// Package source reads a source's version lists, which is all that the manager itself ever asks of one.
package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	timeout      = 10 * time.Second
	remembered   = 30 * time.Second
	maxRedirects = 5
	maxListBytes = 256
)

// ErrNotAllowed means that a source, or a place to which it redirects, is not one that the manager may contact.
var ErrNotAllowed = errors.New("the manager may not contact it")

// Lists reads version lists from the sources that the manager's operator has allowed. A policy may be a
// tenant's, so nothing in one can send a request elsewhere: not its URL, not a redirect and not its proxy.
type Lists struct {
	allowed []*url.URL
	answers *cache.Expiring
}

// NewLists allows every URL that is at or below one of the prefixes.
func NewLists(prefixes []string) (*Lists, error) {
	lists := &Lists{answers: cache.NewExpiring()}
	for _, prefix := range prefixes {
		u, err := url.Parse(strings.TrimSpace(prefix))
		if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Host == "" || u.User != nil || u.RawQuery != "" {
			return nil, errors.New("each allowed source must be an http or https URL without credentials or query")
		}
		lists.allowed = append(lists.allowed, u)
	}
	return lists, nil
}

func (l *Lists) check(u *url.URL) error {
	// Servers differ in how they read dot segments, backslashes and path parameters, so none gets through.
	plain := !slices.Contains(strings.Split(u.Path, "/"), "..") && !strings.ContainsAny(u.Path, `\;%`) && u.User == nil
	if plain && slices.ContainsFunc(l.allowed, func(prefix *url.URL) bool {
		return u.Scheme == prefix.Scheme && strings.EqualFold(u.Host, prefix.Host) &&
			strings.HasPrefix(path.Join("/", u.Path)+"/", strings.TrimSuffix(path.Join("/", prefix.Path), "/")+"/")
	}) {
		return nil
	}
	return errors.Wrapf(ErrNotAllowed, "%s://%s%s", u.Scheme, u.Host, u.EscapedPath())
}

// Newest returns the newest patch of a minor at the source. An answer, good or bad, stands for a short while.
func (l *Lists) Newest(ctx context.Context, source job.Source, minor version.Version) (version.Version, error) {
	type question struct {
		url, ca     string
		credentials job.Credentials
	}
	type answer struct {
		newest version.Version
		err    error
	}
	key := question{fmt.Sprintf("%s/stable-%d.%d.txt", source.URL, minor.Major(), minor.Minor()), source.CABundle, source.Credentials}
	if known, found := l.answers.Get(key); found {
		return known.(answer).newest, known.(answer).err
	}
	newest, err := l.read(ctx, key.url, source)
	if err == nil && !newest.SameMinor(minor) {
		newest, err = version.Version{}, errors.Errorf("%s names %s, which is of another minor", key.url, newest)
	}
	l.answers.Set(key, answer{newest, err}, remembered)
	return newest, err
}

func (l *Lists) read(ctx context.Context, address string, source job.Source) (version.Version, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return version.Version{}, errors.WithStack(err)
	}
	if err := l.check(request.URL); err != nil {
		return version.Version{}, err
	}
	if secret := source.Credentials; secret.Token != "" {
		request.Header.Set("Authorization", "Bearer "+secret.Token)
	} else if secret.Username != "" {
		request.SetBasicAuth(secret.Username, secret.Password)
	}

	response, err := l.client(source.CABundle).Do(request)
	if cause := (*url.Error)(nil); errors.As(err, &cause) {
		// Its own text has the last URL, whose query may be a signature.
		return version.Version{}, errors.Wrap(cause.Err, address)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return version.Version{}, errors.Errorf("%s answers with status %d", address, response.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxListBytes))
	if err != nil {
		return version.Version{}, errors.Wrap(err, address)
	}
	newest, err := version.Parse(string(text))
	if err != nil {
		return version.Version{}, errors.Errorf("%s holds no version", address)
	}
	return newest, nil
}

func (l *Lists) client(caBundle string) *http.Client {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(caBundle))
	return &http.Client{
		Timeout: timeout,
		Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			DisableKeepAlives: true,
		},
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			if len(before) > maxRedirects {
				return errors.New("redirects too often")
			}
			if first := before[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
				next.Header.Del("Authorization")
			}
			return errors.Wrap(l.check(next.URL), "redirects to")
		},
	}
}
