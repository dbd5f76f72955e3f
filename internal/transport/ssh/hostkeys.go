package ssh

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

var (
	keyAlgorithms = []string{
		gossh.KeyAlgoED25519, gossh.KeyAlgoECDSA256, gossh.KeyAlgoECDSA384, gossh.KeyAlgoECDSA521, gossh.KeyAlgoRSASHA512, gossh.KeyAlgoRSASHA256,
	}
	certificateAlgorithms = []string{
		gossh.CertAlgoED25519v01, gossh.CertAlgoECDSA256v01, gossh.CertAlgoECDSA384v01, gossh.CertAlgoECDSA521v01, gossh.CertAlgoRSASHA512v01, gossh.CertAlgoRSASHA256v01,
	}
)

// hostKeys judges the keys that a host presents on one connection: at the start, and at each re-keying.
type hostKeys struct {
	// accepted and authorities vouch for a host. Without either, the first key that it presents does.
	accepted, authorities []gossh.PublicKey
	// file is nil without KnownHosts.
	file *knownHosts

	mu    sync.Mutex
	first gossh.PublicKey
}

func (h Host) hasKeys() bool { return len(h.HostKeys) > 0 || len(h.KnownHosts) > 0 }

func (h Host) hostKeys() (*hostKeys, error) {
	if len(h.KnownHosts) == 0 {
		return &hostKeys{accepted: h.HostKeys}, nil
	}
	file, err := parseKnownHosts(h.KnownHosts)
	if err != nil {
		return nil, err
	}
	listed, authorities := file.lookUp(h.Address)
	if len(h.HostKeys)+len(listed)+len(authorities) == 0 {
		return nil, errors.New("known_hosts does not list the host")
	}
	return &hostKeys{accepted: slices.Concat(h.HostKeys, listed), authorities: authorities, file: file}, nil
}

func (h *hostKeys) trustsFirstKey() bool { return len(h.accepted)+len(h.authorities) == 0 }

// algorithms makes a host with several keys present one that we know. With none known it leaves out
// certificates, which change whenever they are renewed.
func (h *hostKeys) algorithms() []string {
	if h.trustsFirstKey() {
		return keyAlgorithms
	}
	var algorithms []string
	if len(h.authorities) > 0 {
		algorithms = slices.Clone(certificateAlgorithms)
	}
	for _, key := range h.accepted {
		if key.Type() == gossh.KeyAlgoRSA {
			// As an algorithm, the name of this key type stands for SHA-1.
			algorithms = append(algorithms, gossh.KeyAlgoRSASHA512, gossh.KeyAlgoRSASHA256)
		} else {
			algorithms = append(algorithms, key.Type())
		}
	}
	return algorithms
}

func (h *hostKeys) check(address string, _ net.Addr, key gossh.PublicKey) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.first != nil && !equal(plain(key), plain(h.first)):
		return failed(transport.HostKeyMismatch, errors.Errorf("the host changed its key to %s in mid-connection", describe(key)))
	case h.first != nil:
		return nil
	case !h.trustsFirstKey():
		if err := h.vouch(address, key); err != nil {
			return err
		}
	}
	h.first = key
	return nil
}

func (h *hostKeys) vouch(address string, key gossh.PublicKey) error {
	if h.file != nil && h.file.revokes(key) {
		return failed(transport.HostKeyMismatch, errors.Errorf("the host presented %s, which known_hosts revokes", describe(key)))
	}
	if contains(h.accepted, key) || contains(h.accepted, plain(key)) {
		return nil
	}
	if _, certified := key.(*gossh.Certificate); !certified {
		return h.mismatch(describe(key))
	}
	checker := gossh.CertChecker{IsHostAuthority: func(authority gossh.PublicKey, _ string) bool { return contains(h.authorities, authority) }}
	if err := checker.CheckHostKey(address, nil, key); err != nil {
		return h.mismatch(describe(key) + " (" + err.Error() + ")")
	}
	return nil
}

// presented returns the key that was accepted, or nil.
func (h *hostKeys) presented() gossh.PublicKey {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.first
}

func (h *hostKeys) mismatch(presented string) error {
	var expected []string
	for _, key := range h.accepted {
		expected = append(expected, describe(key))
	}
	for _, authority := range h.authorities {
		expected = append(expected, "a certificate from "+describe(authority))
	}
	return failed(transport.HostKeyMismatch, errors.Errorf("the host presented %s, but %s was expected", presented, strings.Join(expected, " or ")))
}

// plain returns the key in a certificate, and any other key as it is.
func plain(key gossh.PublicKey) gossh.PublicKey {
	if certificate, ok := key.(*gossh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func equal(a, b gossh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func contains(keys []gossh.PublicKey, key gossh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k gossh.PublicKey) bool { return equal(k, key) })
}

func describe(key gossh.PublicKey) string {
	return key.Type() + " " + gossh.FingerprintSHA256(plain(key))
}
