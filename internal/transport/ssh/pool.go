package ssh

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// idleTimeout spans the gap between two jobs of a node, and leaves no login open once an upgrade has moved on.
const idleTimeout = 30 * time.Second

// Pool shares connections between the jobs of a node, and a bastion's between the nodes behind it. It is safe
// for concurrent use, also by several tenants: a connection goes only to a caller who could have made it.
type Pool struct {
	idle time.Duration

	mu      sync.Mutex
	entries map[routeKey]*entry
}

// NewPool returns an empty Pool. It needs no closing, since idle connections close by themselves.
func NewPool() *Pool {
	return &Pool{idle: idleTimeout, entries: map[routeKey]*entry{}}
}

type entry struct {
	// dialled is closed once conn or err is set.
	dialled chan struct{}
	conn    *connection
	err     error

	// users and expiry are guarded by the pool's mutex.
	users  int
	expiry *time.Timer
}

// acquire returns the connection for a route, which is a host and any bastion before it. Callers who arrive
// together share one dial, as sshd drops logins when too many are under way. A nil Pool shares nothing.
func (p *Pool) acquire(ctx context.Context, route []Host, dial func(context.Context) (*connection, error)) (conn *connection, release func(), err error) {
	if p == nil {
		if conn, err = dial(ctx); err != nil {
			return nil, nil, err
		}
		return conn, conn.close, nil
	}
	key, err := keyOf(route)
	if err != nil {
		return nil, nil, err
	}

	// The dial has its own deadlines, and must not fail for all because the first caller has left.
	e := p.join(key, func() (*connection, error) { return dial(context.WithoutCancel(ctx)) })
	release = func() { p.leave(key, e) }
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case <-e.dialled:
		err = e.err
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return e.conn, release, nil
}

func (p *Pool) join(key routeKey, dial func() (*connection, error)) *entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.entries[key]
	if e == nil || e.dead() {
		e = &entry{dialled: make(chan struct{})}
		p.entries[key] = e
		go func() {
			e.conn, e.err = dial()
			close(e.dialled)
		}()
	}
	if e.expiry != nil {
		e.expiry.Stop()
	}
	e.users++
	return e
}

func (p *Pool) leave(key routeKey, e *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	e.expiry = time.AfterFunc(p.idle, func() {
		<-e.dialled
		if p.evict(key, e) && e.conn != nil {
			e.conn.close()
		}
	})
}

// evict removes an entry unless it has found a user again.
func (p *Pool) evict(key routeKey, e *entry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.users == 0 && p.entries[key] == e {
		delete(p.entries, key)
	}
	return e.users == 0
}

func (e *entry) dead() bool {
	select {
	case <-e.dialled:
		return e.err != nil || e.conn.closed.Load()
	default:
		return false
	}
}

// routeKey is a digest of everything that decides whom a connection trusts and who is logged in.
type routeKey [sha256.Size]byte

func keyOf(route []Host) (routeKey, error) {
	digest := sha256.New()
	for _, h := range route {
		var identity []byte
		if h.Signer != nil {
			if err := provePossession(h.Signer); err != nil {
				return routeKey{}, failed(transport.LoginRefused, errors.Wrapf(err, "the private key for %s does not match its public key", h))
			}
			identity = h.Signer.PublicKey().Marshal()
		}
		fmt.Fprintf(digest, "%q %q %q %x %x", h.Address, h.User, h.Password, identity, sha256.Sum256(h.KnownHosts))
		for _, key := range h.HostKeys {
			fmt.Fprintf(digest, " %x", key.Marshal())
		}
		fmt.Fprintln(digest)
	}
	return routeKey(digest.Sum(nil)), nil
}

// provePossession checks what the host would at a login. A key file can claim any public key, so that alone
// must not open a connection that someone else has made.
func provePossession(signer gossh.Signer) error {
	challenge := []byte(rand.Text())
	signature, err := signer.Sign(rand.Reader, challenge)
	if err != nil {
		return err
	}
	return signer.PublicKey().Verify(challenge, signature)
}
