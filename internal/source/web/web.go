// Package web has the rules by which both a node and the plugin download from a source's web server. Each keeps its
// own loop around them, since one resumes files on any system and the other streams them through its host.
package web

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
)

const (
	// MaxBytes bounds a download.
	MaxBytes = 1 << 30

	// MaxTextBytes bounds a checksum or a version list.
	MaxTextBytes = 1 << 10

	// StallTimeout is how long a server may stay silent.
	StallTimeout = time.Minute

	maxRedirects = 10
)

// ErrBadRedirect is the error of CheckRedirect.
var ErrBadRedirect = errors.New("refusing to follow the redirect")

// NewRequest asks for a file below the base.
func NewRequest(ctx context.Context, base *url.URL, name string) (*http.Request, error) {
	address := base.JoinPath(name)
	// Object stores read a "+" in a path as a space, while every server reads "%2B" as a "+".
	address.RawPath = strings.ReplaceAll(address.EscapedPath(), "+", "%2B")
	return http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
}

// Describe says where a file is, without the login, and without the query in which object stores take their signatures.
func Describe(base *url.URL, name string) string {
	address := base.JoinPath(name)
	address.User, address.RawQuery = nil, ""
	return address.String()
}

// CheckRedirect is for an http.Client.
func CheckRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer")
	// Unless it is pinned, the checksum comes from the same place as the file, so only TLS vouches for either.
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.Wrap(ErrBadRedirect, "it leads from https to http")
	}
	if len(earlier) >= maxRedirects {
		return errors.Wrapf(ErrBadRedirect, "there have been %d", len(earlier))
	}
	return nil
}

// Explain rewords the failure of a request, which net/http reports with the last URL and any signature in it, and
// marks it if it may pass.
func Explain(err error) error {
	if wrapper := (*url.Error)(nil); errors.As(err, &wrapper) {
		err = wrapper.Err
	}
	var untrusted *tls.CertificateVerificationError
	if errors.Is(err, ErrBadRedirect) || errors.As(err, &untrusted) {
		return err
	}
	return Transient(err, 0)
}

// Busy reports whether an answer is a refusal that may pass, and for how long the server asks to be left alone.
func Busy(response *http.Response, now time.Time) (pause time.Duration, busy bool) {
	code, header := response.StatusCode, response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		pause = max(0, date.Sub(now).Round(time.Second))
	}
	return pause, code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}

// ChecksumIn returns the SHA-256 sum with which the text begins, or "". sha256sum adds the file's name.
func ChecksumIn(text string) string {
	if fields := strings.Fields(text); len(fields) > 0 {
		if sum, err := hex.DecodeString(fields[0]); err == nil && len(sum) == sha256.Size {
			return hex.EncodeToString(sum)
		}
	}
	return ""
}
