package ssh

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"net"
	"os"
	"regexp"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// CheckKnownHosts fails unless the content is a known_hosts file. The error quotes none of it.
func CheckKnownHosts(content []byte) error {
	_, err := parseKnownHosts(content)
	return err
}

// knownHosts is a file in OpenSSH's format.
type knownHosts struct {
	lines [][]byte
	judge gossh.HostKeyCallback
}

var faultyLinePattern = regexp.MustCompile(`^knownhosts: /dev/fd/\d+:(\d+):`)

func parseKnownHosts(content []byte) (*knownHosts, error) {
	// The parser reads only named files, and the manager has nowhere to write one. A pipe has a name too.
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, errors.Wrap(err, "failed to read known_hosts")
	}
	defer reader.Close()
	go func() {
		_, _ = writer.Write(content)
		_ = writer.Close()
	}()

	judge, err := knownhosts.New(fmt.Sprintf("/dev/fd/%d", reader.Fd()))
	if err == nil {
		return &knownHosts{lines: bytes.Split(content, []byte("\n")), judge: judge}, nil
	}
	if pathError := (*os.PathError)(nil); errors.As(err, &pathError) {
		return nil, errors.Wrap(err, "failed to read known_hosts")
	}
	// The parser's own words may quote the file, which could be a private key under the wrong name.
	if match := faultyLinePattern.FindStringSubmatch(err.Error()); match != nil {
		return nil, errors.Errorf("line %s of known_hosts is not in OpenSSH's format", match[1])
	}
	return nil, errors.New("known_hosts is not in OpenSSH's format")
}

// lookUp returns the keys and the certificate authorities that are listed for an address. Like OpenSSH, it falls
// back on the entries without a port if there are none with it.
func (k *knownHosts) lookUp(address string) (keys, authorities []gossh.PublicKey) {
	entries := k.entries(address)
	if name, _, err := net.SplitHostPort(address); err == nil && len(entries) == 0 {
		entries = k.entries(net.JoinHostPort(name, "22"))
	}
	for _, entry := range entries {
		if bytes.HasPrefix(bytes.TrimSpace(k.lines[entry.Line-1]), []byte("@cert-authority")) {
			authorities = append(authorities, entry.Key)
		} else {
			keys = append(keys, entry.Key)
		}
	}
	return keys, authorities
}

// entries presents a key that no host has, because only a refusal tells what would have been accepted.
func (k *knownHosts) entries(address string) []knownhosts.KnownKey {
	nobody, _ := gossh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)) // Only its size could be wrong.
	if refusal := (*knownhosts.KeyError)(nil); errors.As(k.judge(address, &net.TCPAddr{}, nobody), &refusal) {
		return refusal.Want
	}
	return nil
}

// revokes reports whether a key is marked @revoked, or is certified by an authority that is.
func (k *knownHosts) revokes(key gossh.PublicKey) bool {
	if certificate, ok := key.(*gossh.Certificate); ok {
		return k.revokes(certificate.Key) || k.revokes(certificate.SignatureKey)
	}
	var revoked *knownhosts.RevokedError
	return errors.As(k.judge("", &net.TCPAddr{}, key), &revoked)
}
