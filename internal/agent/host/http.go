package host

import (
	"context"
	"crypto/tls"
	"crypto/x509"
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
	if options.Proxy != nil {
		transport.Proxy = http.ProxyURL(options.Proxy)
	} else if options.UseProxy {
		transport.Proxy = http.ProxyFromEnvironment
	}
	if options.TLS == nil && len(options.ExtraAuthorities) > 0 {
		authorities, err := x509.SystemCertPool()
		if err != nil {
			authorities = x509.NewCertPool() // A node without any of its own can still trust these.
		}
		authorities.AppendCertsFromPEM(options.ExtraAuthorities)
		transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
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
