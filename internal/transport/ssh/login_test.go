package ssh_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"net"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestChangedHostKeyStopsEverything(t *testing.T) {
	r := newRig(t)
	r.ChangeHostKey()
	r.fails(transport.HostKeyMismatch, gossh.FingerprintSHA256(r.config.Host.HostKeys[0]), gossh.FingerprintSHA256(r.HostKey()))
	r.Expect(r.Commands()).To(BeEmpty())
}

func TestHostIsAskedForTheKeyThatWeKnow(t *testing.T) {
	r := newRig(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	r.Expect(err).NotTo(HaveOccurred())
	r.config.Host.HostKeys = []gossh.PublicKey{r.signer(key).PublicKey()}
	r.fails(transport.HostKeyMismatch, "no key of an accepted type")

	r.AddHostKey(r.signer(key))
	r.succeeds(r.job(job.Inspect))
}

func TestKeyIsPinnedBeforeAnythingRuns(t *testing.T) {
	r := newRig(t)
	r.config.Host.HostKeys = nil
	r.fails(transport.HostKeyMismatch, "none may be pinned")

	r.config.Pin = func(context.Context, gossh.PublicKey) error { return errors.New("the API is away") }
	r.fails(transport.DeliveryFailed, "the API is away")
	r.Expect(r.Commands()).To(BeEmpty())

	var pinned []byte
	r.config.Pin = func(_ context.Context, key gossh.PublicKey) error {
		pinned = key.Marshal()
		return nil
	}
	r.RefuseLogins(true)
	r.fails(transport.LoginRefused)
	r.Expect(pinned).To(BeNil(), "a host that does not know us may be a stranger")

	r.RefuseLogins(false)
	r.succeeds(r.job(job.Inspect))
	r.Expect(pinned).To(Equal(r.HostKey().Marshal()))
}

func TestRefusedLoginNamesUserAndKey(t *testing.T) {
	r := newRig(t)
	r.RefuseLogins(true)
	r.fails(transport.LoginRefused, "root@", gossh.FingerprintSHA256(r.config.Host.Signer.PublicKey()))
}

func TestOnlyOtherUsersNeedSudo(t *testing.T) {
	r := newRig(t)
	r.RefuseSudo(true)
	r.succeeds(r.job(job.Inspect))

	r.config.Host.User = "ops"
	r.fails(transport.LoginRefused, "a password is required")
	r.RefuseSudo(false)
	r.succeeds(r.job(job.Stage))
}

func TestHostThatIsDownIsUnreachable(t *testing.T) {
	r := newRig(t)
	r.StopListening()
	r.fails(transport.Unreachable)
}

func TestHostThatNeverGreetsIsUnreachable(t *testing.T) {
	r := newRig(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	r.Expect(err).NotTo(HaveOccurred())
	defer silent.Close()
	r.config.Host.Address = silent.Addr().String()

	_, err = ssh.NewImpatient(r.config, 100*time.Millisecond).Run(t.Context(), r.job(job.Inspect), nil)
	r.isError(err, transport.Unreachable)
}
