package policy

import (
	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
)

// The keys of an SSH Secret.
const (
	privateKeyKey   = corev1.SSHAuthPrivateKey
	passphraseKey   = "passphrase"
	certificateKey  = "ssh-certificate"
	passwordKey     = corev1.BasicAuthPasswordKey
	sudoPasswordKey = "sudo-password"
	knownHostsKey   = "known_hosts"
)

// login returns a host with all that the Secret says about logging in to it.
func (s secret) login(user string) (ssh.Host, error) {
	host := ssh.Host{User: user, Password: s.line(passwordKey), KnownHosts: s.data[knownHostsKey]}
	if err := s.checkLines(passwordKey, sudoPasswordKey); err != nil {
		return host, err
	}
	if len(host.KnownHosts) > 0 {
		if err := ssh.CheckKnownHosts(host.KnownHosts); err != nil {
			return host, s.invalid("has an unusable %s (%v). Correct it.", knownHostsKey, err)
		}
	}
	if len(s.data[privateKeyKey]) == 0 {
		if host.Password == "" {
			return host, s.invalid("has neither %s nor %s. Add one.", privateKeyKey, passwordKey)
		}
		return host, nil
	}

	var err error
	if host.Signer, err = s.privateKey(); err == nil && len(s.data[certificateKey]) > 0 {
		host.Signer, err = s.certified(host.Signer)
	}
	return host, err
}

func (s secret) privateKey() (gossh.Signer, error) {
	signer, err := gossh.ParsePrivateKey(s.data[privateKeyKey])
	if locked := (*gossh.PassphraseMissingError)(nil); errors.As(err, &locked) {
		if signer, err = gossh.ParsePrivateKeyWithPassphrase(s.data[privateKeyKey], []byte(s.line(passphraseKey))); err != nil {
			return nil, s.invalid("has an encrypted %s, and no %s that opens it. Add or correct that.", privateKeyKey, passphraseKey)
		}
	}
	if err != nil {
		return nil, s.invalid("has no usable private key as %s. Store one there, in OpenSSH or PEM format.", privateKeyKey)
	}
	return signer, nil
}

func (s secret) certified(signer gossh.Signer) (gossh.Signer, error) {
	key, _, _, _, _ := gossh.ParseAuthorizedKey(s.data[certificateKey])
	certificate, ok := key.(*gossh.Certificate)
	if !ok {
		return nil, s.invalid("has no certificate as %s. Store the content of a file such as id_ed25519-cert.pub there.", certificateKey)
	}
	certified, err := gossh.NewCertSigner(certificate, signer)
	if err != nil {
		return nil, s.invalid("has an %s for another key than its %s. Store a pair that belongs together.", certificateKey, privateKeyKey)
	}
	return certified, nil
}
