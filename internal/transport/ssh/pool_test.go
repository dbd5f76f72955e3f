package ssh_test

import (
	"context"
	"crypto/ed25519"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// behindBastion gives the node addresses that only a new bastion knows.
func (r *rig) behindBastion(addresses ...string) *pretend.Machine {
	bastion, address := r.boot("bastion")
	forwards := map[string]string{}
	for _, name := range addresses {
		forwards[name] = r.config.Host.Address
	}
	bastion.SetAccess(pretend.Access{Password: password, Forwards: forwards})
	r.config.Host.Address = addresses[0]
	r.config.Bastion = &ssh.Host{Address: address, User: "jump", Password: password, HostKeys: []gossh.PublicKey{bastion.HostKey()}}
	return bastion
}

func TestJobsShareAConnectionUntilItDies(t *testing.T) {
	r := newRig(t)
	r.config.Pool = ssh.NewBriefPool(time.Hour)
	r.succeeds(r.job(job.Inspect))
	r.succeeds(r.job(job.Stage))
	r.Expect(r.Logins()).To(Equal(1))

	r.DropConnections()
	r.succeeds(r.job(job.Upgrade))
	r.Expect(r.Logins()).To(Equal(2))
}

func TestNoConnectionStaysOpen(t *testing.T) {
	r := newRig(t)
	bastion := r.behindBastion("w1.invalid:22")
	for _, r.config.Pool = range []*ssh.Pool{nil, ssh.NewBriefPool(10 * time.Millisecond)} {
		r.succeeds(r.job(job.Inspect))
		r.Eventually(r.Connections).Should(BeZero())
		r.Eventually(bastion.Connections).Should(BeZero())
	}
}

func TestConnectionGoesOnlyToWhoCouldHaveMadeIt(t *testing.T) {
	r := newRig(t)
	r.behindBastion("w1.invalid:22")
	r.config.Pool = ssh.NewBriefPool(time.Hour)
	r.succeeds(r.job(job.Inspect))
	r.RefuseLogins(true)

	owner, stranger := r.config, r.newSigner()
	publicKey := owner.Host.Signer.PublicKey().(gossh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey)
	mismatched := r.signer(ed25519.PrivateKey(slices.Concat(make([]byte, ed25519.SeedSize), publicKey)))
	for name, change := range map[string]func(host, bastion *ssh.Host){
		"user":                 func(h, _ *ssh.Host) { h.User = "ops" },
		"key":                  func(h, _ *ssh.Host) { h.Signer = stranger },
		"private half":         func(h, _ *ssh.Host) { h.Signer = mismatched },
		"password":             func(h, _ *ssh.Host) { h.Password = secret },
		"host key":             func(h, _ *ssh.Host) { h.HostKeys = []gossh.PublicKey{stranger.PublicKey()} },
		"known_hosts":          func(h, _ *ssh.Host) { h.KnownHosts = []byte("@revoked * " + authorized(r.HostKey())) },
		"password, at bastion": func(_, b *ssh.Host) { b.Password = secret },
		"host key, at bastion": func(_, b *ssh.Host) { b.HostKeys = []gossh.PublicKey{stranger.PublicKey()} },
	} {
		changed, bastion := owner, *owner.Bastion
		changed.Bastion = &bastion
		change(&changed.Host, changed.Bastion)
		_, err := ssh.New(changed).Run(t.Context(), r.job(job.Inspect), nil)
		r.Expect(err).To(HaveField("Reason", BeElementOf(transport.LoginRefused, transport.HostKeyMismatch)), name)
	}
	r.succeeds(r.job(job.Inspect))
}

func TestNodesShareTheirBastion(t *testing.T) {
	r := newRig(t)
	addresses := []string{"a.invalid:22", "b.invalid:2222", "[2001:db8::1]:22"}
	bastion := r.behindBastion(addresses...)
	r.config.Pool = ssh.NewBriefPool(time.Hour)
	errs := make([]error, len(addresses))
	var runs sync.WaitGroup
	for i, address := range addresses {
		config := r.config
		config.Host.Address = address
		runs.Go(func() { _, errs[i] = ssh.New(config).Run(t.Context(), r.job(job.Inspect), nil) })
	}
	runs.Wait()
	r.Expect(errs).To(HaveEach(Succeed()))
	r.Expect(bastion.Logins()).To(Equal(1))
	r.Expect(bastion.Commands()).To(BeEmpty())

	gate, result := r.inMidUpgrade(t.Context(), ssh.New(r.config))
	bastion.DropConnections()
	gate.Release()
	r.Expect(<-result).To(Succeed())
	r.Expect(bastion.Logins()).To(Equal(2))
}

func TestBastionIsNamedAndNeverPinned(t *testing.T) {
	r := newRig(t)
	bastion := r.behindBastion("w1.invalid:22")
	var pinned []string
	listed := r.config.Bastion.HostKeys
	r.config.Host.HostKeys, r.config.Bastion.HostKeys = nil, nil
	r.config.Pin = func(_ context.Context, key gossh.PublicKey) error {
		pinned = append(pinned, authorized(key))
		return nil
	}
	r.fails(transport.HostKeyMismatch, "bastion jump@", "never pinned")
	r.Expect(bastion.Logins()).To(BeZero())

	r.config.Bastion.HostKeys = listed
	r.succeeds(r.job(job.Inspect))
	r.Expect(pinned).To(ConsistOf(authorized(r.HostKey())))

	r.StopListening()
	r.fails(transport.Unreachable, "bastion jump@", "failed to connect to w1.invalid:22")
	r.config.Host.Address = "w2.invalid:22"
	r.fails(transport.LoginRefused, "does not let the user forward")
}

func TestLostConnectionIsReplacedInMidJob(t *testing.T) {
	r := newRig(t)
	gate, result := r.inMidUpgrade(t.Context(), ssh.New(r.config))
	r.DropConnections()
	gate.Release()
	r.Expect(<-result).To(Succeed())
	r.Expect(r.KubeadmUpgrades()).To(HaveLen(1))
}

func TestReconnectingHoldsTheHostToTheKeyJustPinned(t *testing.T) {
	r := newRig(t)
	r.config.Host.HostKeys, r.config.Pin = nil, func(context.Context, gossh.PublicKey) error { return nil }
	_, result := r.inMidUpgrade(t.Context(), ssh.New(r.config))
	r.ChangeHostKey()
	r.DropConnections()
	r.isError(<-result, transport.HostKeyMismatch)
}
