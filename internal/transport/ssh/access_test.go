package ssh_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// Every password in these tests starts with secret, which no error may hold.
const (
	secret   = "hunter2"
	password = secret + ` 'with' $pecials`
)

func (r *rig) newSigner() gossh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	r.Expect(err).NotTo(HaveOccurred())
	return r.signer(key)
}

func (r *rig) certify(key, authority gossh.Signer, kind uint32, principal string) gossh.Signer {
	certificate := &gossh.Certificate{Key: key.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: gossh.CertTimeInfinity}
	r.Expect(certificate.SignCert(rand.Reader, authority)).To(Succeed())
	signer, err := gossh.NewCertSigner(certificate, key)
	r.Expect(err).NotTo(HaveOccurred())
	return signer
}

func TestLoginByPassword(t *testing.T) {
	for method, access := range map[string]pretend.Access{"password": {Password: password}, "keyboard-interactive": {InteractivePassword: password}} {
		t.Run(method, func(t *testing.T) {
			r := newRig(t)
			r.SetAccess(access)
			r.config.Host.Signer = nil
			r.fails(transport.LoginRefused, "neither a key nor a password")
			r.config.Host.Password = secret + "wrong"
			r.fails(transport.LoginRefused, "refused the password")
			r.config.Host.Password = password
			r.succeeds(r.job(job.Inspect))

			r.config.Host.Signer = r.newSigner()
			r.succeeds(r.job(job.Inspect))
		})
	}
}

func TestLoginByCertificate(t *testing.T) {
	r := newRig(t)
	key, authority := r.newSigner(), r.newSigner()
	r.SetAccess(pretend.Access{UserAuthority: authority.PublicKey()})
	r.config.Host.Signer = r.certify(key, authority, gossh.UserCert, "someone-else")
	r.fails(transport.LoginRefused, gossh.FingerprintSHA256(key.PublicKey()))
	r.config.Host.Signer = r.certify(key, authority, gossh.UserCert, "root")
	r.succeeds(r.job(job.Inspect))
}

func TestSudoWithAPassword(t *testing.T) {
	r := newRig(t)
	r.SetAccess(pretend.Access{SudoPassword: password})
	r.SetLoginNoise("Password: no newline")
	r.config.Host.User = "ops"
	r.fails(transport.LoginRefused, "a password is required")

	r.config.SudoPassword = password + "\nmore"
	r.fails(transport.LoginRefused, "more than one line")

	before := len(r.Commands())
	r.config.SudoPassword = secret + "wrong"
	r.fails(transport.LoginRefused, "sudo refused the password")
	r.Expect(r.Commands()[before:]).To(HaveExactElements(Not(HavePrefix("'sudo'")), HavePrefix("'sudo'")), "it is tried once")

	r.config.SudoPassword = password + "\n"
	r.succeeds(r.job(job.Stage))
	r.Expect(r.Commands()).NotTo(ContainElement(ContainSubstring(secret)))
}

// A password on the standard input would spoil the agent's checksum, and make the job unreadable.
func TestPasswordIsNotSentUnlessSudoAsks(t *testing.T) {
	r := newRig(t)
	r.config.Host.User, r.config.SudoPassword = "ops", password
	r.succeeds(r.job(job.Inspect))

	t.Log("Nor when the shell echoes the command lines")
	r.SetLoginNoise("+ " + strings.Join(r.Commands(), "\n+ "))
	r.Expect(os.RemoveAll(r.Path(wire.AgentsDir))).To(Succeed())
	r.succeeds(r.job(job.Stage))
}

func TestHostOnIPv6(t *testing.T) {
	r := newRig(t)
	r.StopListening()
	address, err := r.Listen("[::1]:0")
	if err != nil {
		t.Skipf("There is no IPv6 here: %v", err)
	}
	r.config.Host.Address = address
	r.trust(address + " " + authorized(r.HostKey()))
	r.succeeds(r.job(job.Inspect))
}

func TestEachArchitectureGetsItsOwnAgent(t *testing.T) {
	for _, architecture := range []string{"amd64", "arm64"} {
		t.Run(architecture, func(t *testing.T) {
			r := newRig(t, func(o *pretend.Options) { o.Architecture = architecture })
			for _, built := range []string{"amd64", "arm64"} {
				r.Expect(os.WriteFile(filepath.Join(string(r.config.Agents), "inplace-agent-linux-"+built), []byte(built), 0o600)).To(Succeed())
			}
			r.succeeds(r.job(job.Inspect))
			r.Expect(r.ReadFile(wire.StateDir + "/inplace-agent")).To(BeEquivalentTo(architecture))
		})
	}
	t.Run("riscv64", func(t *testing.T) {
		newRig(t, func(o *pretend.Options) { o.Architecture = "riscv64" }).fails(transport.DeliveryFailed, "Linux on riscv64")
	})
}
