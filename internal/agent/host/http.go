package host

import (
	"context"
	"net"
	"net/http"
	"time"
)

func (local) HTTP(options HTTPOptions) http.RoundTripper {
	dialer := net.Dialer{Timeout: options.StallTimeout}
	transport := &http.Transport{
		TLSClientConfig:   options.TLS,
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, options.StallTimeout}, nil
		},
	}
	if options.UseProxy {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return transport
}

// impatientConn bounds each read instead of the whole request, so that a slow link works and a dead one fails.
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
