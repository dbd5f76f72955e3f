package host

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/impatient"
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
			return impatient.Conn{Conn: conn, Timeout: options.StallTimeout}, nil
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
