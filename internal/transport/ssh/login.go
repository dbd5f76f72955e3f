package ssh

import (
	"context"
	"io"
	"net"
	"strings"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/impatient"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

type dialer func(ctx context.Context, address string) (net.Conn, error)

// login connects and logs in. The context bounds that alone, and not the life of the connection.
func (h Host) login(ctx context.Context, dial dialer, timeouts timeouts) (*connection, error) {
	if h.Signer == nil && h.Password == "" {
		return nil, failed(transport.LoginRefused, errors.New("there is neither a key nor a password to log in with"))
	}
	keys, err := h.hostKeys()
	if err != nil {
		return nil, failed(transport.HostKeyMismatch, err)
	}
	socket, err := dial(ctx, h.Address)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, timeouts.login)
	defer cancel()
	disarm := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, channels, requests, err := gossh.NewClientConn(impatient.Conn{Conn: socket, Timeout: timeouts.peer}, h.Address, &gossh.ClientConfig{
		User:              h.User,
		Auth:              h.methods(),
		HostKeyCallback:   keys.check,
		HostKeyAlgorithms: keys.algorithms(),
	})
	if !disarm() {
		return nil, failed(transport.Unreachable, errors.Errorf("the login took more than %s", timeouts.login))
	}
	if err != nil {
		_ = socket.Close()
		return nil, h.explain(err, keys)
	}
	c := &connection{client: gossh.NewClient(conn, channels, requests), hostKey: keys.presented()}
	go c.keepAlive(timeouts.peer / 3)
	return c, nil
}

func (h Host) methods() []gossh.AuthMethod {
	var methods []gossh.AuthMethod
	if h.Signer != nil {
		methods = append(methods, gossh.PublicKeys(h.Signer))
	}
	if h.Password == "" {
		return methods
	}
	answered := false
	return append(methods, gossh.Password(h.Password), gossh.KeyboardInteractive(func(_, _ string, questions []string, echoed []bool) ([]string, error) {
		switch {
		case len(questions) == 0:
			return nil, nil
		case answered || len(questions) > 1 || echoed[0]:
			// It may want a one-time code or a new password, and must not get this one for that.
			return nil, errors.New("the host asks for more than a password")
		}
		answered = true
		return []string{h.Password}, nil
	}))
}

// explain classifies the failure of a handshake.
func (h Host) explain(err error, keys *hostKeys) error {
	var (
		mismatch    *transport.Error
		negotiation *gossh.AlgorithmNegotiationError
		network     net.Error
	)
	switch {
	case errors.As(err, &mismatch):
		return mismatch
	case errors.As(err, &negotiation) && negotiation.What == "host key" && h.hasKeys():
		return keys.mismatch("no key of an accepted type")
	case keys.presented() == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.As(err, &network):
		return failed(transport.Unreachable, err)
	}
	var offered []string
	if h.Signer != nil {
		offered = append(offered, "the key "+gossh.FingerprintSHA256(plain(h.Signer.PublicKey())))
	}
	if h.Password != "" {
		offered = append(offered, "the password")
	}
	return failed(transport.LoginRefused, errors.Wrapf(err, "the host refused %s", strings.Join(offered, " and ")))
}
