package ssh_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func authorized(key gossh.PublicKey) string {
	return strings.TrimSpace(string(gossh.MarshalAuthorizedKey(key)))
}

// trust has a known_hosts file alone vouch for the host.
func (r *rig) trust(lines ...string) {
	r.config.Host.HostKeys, r.config.Host.KnownHosts = nil, []byte(strings.Join(lines, "\n"))
	r.config.Pin = func(context.Context, gossh.PublicKey) error { return errors.New("nothing may be pinned") }
}

func TestKnownHosts(t *testing.T) {
	r := newRig(t)
	name, key, other := knownhosts.Normalize(r.config.Host.Address), " "+authorized(r.HostKey()), " "+authorized(r.newSigner().PublicKey())
	for file, complaint := range map[string]string{
		"# ours\r\n\r\nelsewhere" + other + "\r\n" + name + key: "",
		knownhosts.HashHostname(name) + key:                     "",
		strings.Replace(name, "0.0.1", "*", 1) + key:            "",
		name + other + "\n" + name + key:                        "",
		"127.0.0.?" + key:                                       "",

		"127.0.0.1" + key + "\n" + name + other: "was expected",
		"[127.0.0.1]:1" + key:                   "does not list",
		"127.*,!127.0.0.1" + key:                "does not list",
		"# nothing":                             "does not list",
		name + key + "\n@revoked *" + key:       "revokes",
		"@cert-authority " + name + key:         "no key of an accepted type",
		secret:                                  "line 1 of known_hosts",
	} {
		t.Log(file)
		if r.trust(file); complaint == "" {
			r.succeeds(r.job(job.Inspect))
		} else {
			r.fails(transport.HostKeyMismatch, complaint)
		}
	}
}

func TestHostCertificates(t *testing.T) {
	r := newRig(t)
	key, authority := r.newSigner(), r.newSigner()
	vouches := "@cert-authority * " + authorized(authority.PublicKey())
	r.trust(vouches)
	r.AddHostKey(r.certify(key, authority, gossh.HostCert, "another.example"))
	r.fails(transport.HostKeyMismatch, "principal")
	r.AddHostKey(r.certify(key, r.newSigner(), gossh.HostCert, "127.0.0.1"))
	r.fails(transport.HostKeyMismatch, "a certificate from")
	r.AddHostKey(r.certify(key, authority, gossh.HostCert, "127.0.0.1"))
	r.succeeds(r.job(job.Inspect))

	for _, revoked := range []gossh.Signer{key, authority} {
		r.trust(vouches, "@revoked * "+authorized(revoked.PublicKey()))
		r.fails(transport.HostKeyMismatch, "revokes")
	}
}

func TestCheckKnownHostsQuotesNothing(t *testing.T) {
	g := NewWithT(t)
	// This is more than a pipe holds.
	valid := strings.Repeat("host ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl\n", 2000)
	g.Expect(ssh.CheckKnownHosts([]byte(valid))).To(Succeed())
	for _, line := range []string{secret, "@" + secret + " host ssh-rsa AAAA", "host ssh-rsa " + secret, "|" + secret + "|a|b ssh-rsa AAAA"} {
		g.Expect(ssh.CheckKnownHosts([]byte("\n" + line + "\n" + valid))).To(MatchError("line 2 of known_hosts is not in OpenSSH's format"))
	}
}
