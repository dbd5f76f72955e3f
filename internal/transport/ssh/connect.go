package ssh

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// connection is a login on a node. It ends with the context that it was made with.
type connection struct {
	client   *gossh.Client
	timeouts timeouts
	// close ends the connection, and with it whatever waits on it.
	close func()
	// sudo is whether the user needs it to become root.
	sudo bool
}

func (n *node) connect(ctx context.Context) (*connection, error) {
	if len(n.HostKeys) == 0 && n.Pin == nil {
		return nil, failed(transport.HostKeyMismatch, errors.New("no host key is known, and none may be pinned"))
	}
	socket, err := (&net.Dialer{Timeout: n.timeouts.login}).DialContext(ctx, "tcp", n.Address)
	if err != nil {
		return nil, failed(transport.Unreachable, errors.Wrap(err, "failed to connect"))
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = socket.Close() })

	client, key, err := n.login(socket)
	if err != nil {
		cancel()
		return nil, err
	}
	conn := &connection{client: client, timeouts: n.timeouts, close: cancel}
	go conn.keepAlive(ctx)

	// Pinning after the login spares us the key of a stranger that merely holds the address for a while.
	if len(n.HostKeys) == 0 {
		if err := n.Pin(ctx, key); err != nil {
			cancel()
			return nil, errors.Wrapf(err, "failed to pin the host key %s", gossh.FingerprintSHA256(key))
		}
	}
	return conn, nil
}

// login returns the key by which the host identified itself.
func (n *node) login(socket net.Conn) (*gossh.Client, gossh.PublicKey, error) {
	timer := time.AfterFunc(n.timeouts.login, func() { _ = socket.Close() })
	keys := &hostKeys{accepted: n.HostKeys}
	conn, channels, requests, err := gossh.NewClientConn(impatientConn{socket, n.timeouts.peer}, n.Address, &gossh.ClientConfig{
		User:              n.User,
		Auth:              []gossh.AuthMethod{gossh.PublicKeys(n.Signer)},
		HostKeyCallback:   keys.check,
		HostKeyAlgorithms: keys.algorithms(),
	})
	inTime := timer.Stop()
	if err == nil {
		return gossh.NewClient(conn, channels, requests), keys.presented(), nil
	}

	var (
		mismatch    *transport.Error
		negotiation *gossh.AlgorithmNegotiationError
		network     net.Error
	)
	switch {
	case !inTime:
		err = failed(transport.Unreachable, errors.Errorf("the login took more than %s", n.timeouts.login))
	case errors.As(err, &mismatch):
		err = mismatch
	case errors.As(err, &negotiation) && negotiation.What == "host key" && len(n.HostKeys) > 0:
		err = keys.mismatch("no key of an accepted type")
	case keys.presented() == nil || errors.Is(err, io.EOF) || errors.As(err, &network):
		err = failed(transport.Unreachable, err)
	default:
		err = failed(transport.LoginRefused, errors.Wrapf(err, "the host refused the key %s", gossh.FingerprintSHA256(n.Signer.PublicKey())))
	}
	return nil, nil, err
}

// keepAlive gives a living host something to answer, so that silence means a dead one.
func (c *connection) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(c.timeouts.peer / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if _, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil); err != nil {
				return
			}
		}
	}
}

// impatientConn fails when nothing arrives for a while. TCP alone would wait for many minutes.
type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
