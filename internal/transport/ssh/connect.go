package ssh

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// connect returns a connection to the node, which the caller releases.
func (n *node) connect(ctx context.Context) (conn *connection, release func(), err error) {
	if !n.Host.hasKeys() {
		return n.firstContact(ctx)
	}
	route := []Host{n.Host}
	if n.Bastion != nil {
		route = append(route, *n.Bastion)
	}
	// The pool may go on dialling after this call has returned, which is why dial takes a copy of the node.
	return n.Pool.acquire(ctx, route, n.dial)
}

// firstContact stays out of the pool: a connection that nothing vouches for is not one to share.
func (n *node) firstContact(ctx context.Context) (conn *connection, release func(), err error) {
	if n.Pin == nil {
		return nil, nil, failed(transport.HostKeyMismatch, errors.New("no host key is known, and none may be pinned"))
	}
	if conn, err = n.dial(ctx); err != nil {
		return nil, nil, err
	}
	// Pinning after the login spares us the key of a stranger that merely holds the address for a while.
	if err := n.Pin(ctx, conn.hostKey); err != nil {
		conn.close()
		return nil, nil, errors.Wrapf(err, "failed to pin the host key %s", gossh.FingerprintSHA256(conn.hostKey))
	}
	n.Host.HostKeys = []gossh.PublicKey{conn.hostKey}
	return conn, conn.close, nil
}

func (n node) dial(ctx context.Context) (*connection, error) {
	if n.Bastion == nil {
		return n.Host.login(ctx, n.direct, n.timeouts)
	}
	return n.Host.login(ctx, n.throughBastion, n.timeouts)
}

func (n node) direct(ctx context.Context, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: n.timeouts.login}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, failed(transport.Unreachable, errors.Wrap(err, "failed to connect"))
	}
	return socket, nil
}

func (n node) throughBastion(ctx context.Context, address string) (_ net.Conn, err error) {
	defer func() { err = errors.Wrapf(err, "bastion %s", n.Bastion) }()
	if !n.Bastion.hasKeys() {
		return nil, failed(transport.HostKeyMismatch, errors.New("no host key is known, and a bastion's is never pinned"))
	}
	bastion, release, err := n.Pool.acquire(ctx, []Host{*n.Bastion}, func(ctx context.Context) (*connection, error) {
		return n.Bastion.login(ctx, n.direct, n.timeouts)
	})
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, n.timeouts.login)
	defer cancel()
	channel, err := bastion.client.DialContext(ctx, "tcp", address)
	if err == nil {
		return tunnel(channel, release), nil
	}
	defer release()
	var refusal *gossh.OpenChannelError
	switch {
	case errors.As(err, &refusal) && refusal.Reason == gossh.Prohibited:
		return nil, failed(transport.LoginRefused, errors.Wrap(err, "it does not let the user forward connections"))
	case refusal != nil || ctx.Err() != nil:
		return nil, failed(transport.Unreachable, errors.Wrapf(err, "it failed to connect to %s", address))
	}
	return nil, bastion.lose(err)
}

// tunnel gives a forwarded channel what a socket has and it lacks: deadlines, and a Close that does not wait
// for the other side.
func tunnel(channel net.Conn, closed func()) net.Conn {
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(far, channel)
		_ = far.Close()
	}()
	go func() { _, _ = io.Copy(channel, far) }()
	return tunnelConn{near, sync.OnceFunc(func() {
		go func() {
			_ = channel.Close()
			closed()
		}()
	})}
}

type tunnelConn struct {
	net.Conn
	hangUp func()
}

func (c tunnelConn) Close() error {
	c.hangUp()
	return c.Conn.Close()
}
