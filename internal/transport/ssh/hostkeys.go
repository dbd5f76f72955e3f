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

// hostKeys judges the keys that a host presents on one connection: at the start, and at each re-keying.
type hostKeys struct {
	mu sync.Mutex
	// accepted takes the first key that is presented if it is empty.
	accepted []gossh.PublicKey
	last     gossh.PublicKey
}

// algorithms makes a host with several keys present one that we know. With none known it leaves out
// certificates, which change whenever they are renewed.
func (h *hostKeys) algorithms() []string {
	types := []string{gossh.KeyAlgoED25519, gossh.KeyAlgoECDSA256, gossh.KeyAlgoECDSA384, gossh.KeyAlgoECDSA521, gossh.KeyAlgoRSA}
	if len(h.accepted) > 0 {
		types = nil
		for _, key := range h.accepted {
			types = append(types, key.Type())
		}
	}
	var algorithms []string
	for _, keyType := range types {
		if keyType == gossh.KeyAlgoRSA {
			// As an algorithm, the name of this key type stands for SHA-1.
			algorithms = append(algorithms, gossh.KeyAlgoRSASHA512, gossh.KeyAlgoRSASHA256)
		} else {
			algorithms = append(algorithms, keyType)
		}
	}
	return algorithms
}

func (h *hostKeys) check(_ string, _ net.Addr, key gossh.PublicKey) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.accepted) == 0 {
		h.accepted = []gossh.PublicKey{key}
	}
	if !slices.ContainsFunc(h.accepted, func(k gossh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) }) {
		return h.mismatch(describe(key))
	}
	h.last = key
	return nil
}

// presented returns the key that was accepted, or nil.
func (h *hostKeys) presented() gossh.PublicKey {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

func (h *hostKeys) mismatch(presented string) error {
	expected := make([]string, len(h.accepted))
	for i, key := range h.accepted {
		expected[i] = describe(key)
	}
	return failed(transport.HostKeyMismatch, errors.Errorf("the host presented %s, but %s was expected", presented, strings.Join(expected, " or ")))
}

func describe(key gossh.PublicKey) string { return key.Type() + " " + gossh.FingerprintSHA256(key) }
