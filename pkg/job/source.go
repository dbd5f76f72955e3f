package job

import (
	"crypto/x509"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"
)

var (
	artifactVersionPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+~-]{0,127}$`)
	checksumKeyPattern     = regexp.MustCompile(`^[a-z0-9]+/[A-Za-z0-9._-]+$`)
	checksumPattern        = regexp.MustCompile(`^[0-9A-Fa-f]{64}$`)
)

// WithoutCredentials splits a Source into what may be stored and shown, and what is secret. A user and password
// inside a URL are secret too, and count where the Credentials give none.
func (s Source) WithoutCredentials() (Source, Credentials) {
	secret := s.Credentials
	s.Credentials = Credentials{}
	s.URL = takeUser(s.URL, &secret.Username, &secret.Password)
	s.ProxyURL = takeUser(s.ProxyURL, &secret.ProxyUsername, &secret.ProxyPassword)
	return s, secret
}

func takeUser(address string, username, password *string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "" // There is no telling which part of it is secret.
	}
	if u.User == nil {
		return address
	}
	if *username == "" && *password == "" {
		*username = u.User.Username()
		*password, _ = u.User.Password()
	}
	u.User = nil
	return u.String()
}

// validate quotes no URL: one that does not parse cannot be cleared of a password.
func (s Source) validate() error {
	switch {
	case s.Directory != "" && s.URL != "":
		return errors.New("source.url and source.directory are both set")
	case s.Directory != "" && !isAbsolutePath(s.Directory):
		return errors.Errorf("source.directory %q is not an absolute path", s.Directory)
	case s.Directory == "" && !isWebURL(s.URL):
		return errors.New("source.url is not an https or http URL such as https://dl.k8s.io/release")
	case s.ProxyURL != "" && !isWebURL(s.ProxyURL):
		return errors.New("source.proxyURL is not an https or http URL such as http://proxy.example:3128")
	case s.CABundle != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(s.CABundle)):
		return errors.New("source.caBundle holds no PEM certificate")
	case strings.ContainsFunc(strings.TrimSpace(s.Credentials.Token), unicode.IsControl):
		return errors.New("source.credentials.token holds a control character")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Checksums)) {
		if !checksumKeyPattern.MatchString(key) || !checksumPattern.MatchString(s.Checksums[key]) {
			return errors.Errorf("source.checksums[%q] is not a SHA-256 checksum under a key such as amd64/kubelet", key)
		}
	}
	return nil
}

func isWebURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != ""
}
