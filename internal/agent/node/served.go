package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

const peerURLsFlag = "initial-advertise-peer-urls"

// CheckServed fails unless a TLS handshake shows the very certificate that is on the disk. It passes one that no
// server shows: a client's, or one in whose place the manifest names another.
func (n Node) CheckServed(ctx context.Context, c Certificate) error {
	address, err := n.serverOf(c)
	if address == "" || err != nil {
		return err
	}
	if c.Leaf == nil {
		return c.Damage
	}
	var served *x509.Certificate
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // The certificate is compared whole.
		VerifyConnection: func(state tls.ConnectionState) error {
			served = state.PeerCertificates[0]
			return nil
		},
	}
	// The server may well refuse the request that follows the handshake.
	err = n.get(ctx, "https://"+address+"/version", host.HTTPOptions{TLS: config}, nil)
	switch {
	case served == nil:
		return errors.Errorf("%s makes no TLS handshake at %s: %v", c.Reader, address, err)
	case !served.Equal(c.Leaf):
		return errors.Errorf("%s does not serve %s at %s", c.Reader, c.File, address)
	}
	return nil
}

// serverOf returns a host and port, or "".
func (n Node) serverOf(c Certificate) (string, error) {
	flags, isServed := map[string]struct{ file, urls string }{
		APIServerCertificate: {file: "tls-cert-file"},
		etcdServer:           {"cert-file", "advertise-client-urls"},
		EtcdPeerCertificate:  {"peer-cert-file", peerURLsFlag},
	}[c.Name]
	if !isServed {
		return "", nil
	}
	manifest, err := n.manifest(c.Reader)
	if file := manifest.flag(flags.file); err != nil || (file != "" && file != c.File) {
		return "", err
	}
	urls := strings.Split(manifest.flag(flags.urls), ",")
	if c.Reader == APIServer {
		// Its advertised address need not be one that it listens on.
		if urls, _ = manifest.probeURLs(); len(urls) == 0 {
			endpoint, err := n.APIEndpoint()
			return endpoint.String(), err
		}
	}
	server, err := url.Parse(urls[0])
	if err != nil || server.Scheme != "https" {
		return "", err
	}
	return server.Host, nil
}

// EtcdOutOfReach returns the peer URLs of the members that do not answer with a valid certificate, if the others
// are no quorum, and otherwise nil. It asks at the peer port, since a member without a quorum serves no client.
func (n Node) EtcdOutOfReach(ctx context.Context, m *EtcdMember) ([]string, error) {
	manifest, err := n.manifest(Etcd)
	if err != nil {
		return nil, err
	}
	own, _, _ := strings.Cut(manifest.flag(peerURLsFlag), ",")
	var members []struct {
		PeerURLs  []string
		IsLearner bool
	}
	if err := n.askEtcd(ctx, m, own+"/members", &members); err != nil {
		return nil, errors.Wrap(err, "failed to ask etcd for its members")
	}
	var (
		voters int
		silent []string
	)
	for _, member := range members {
		if member.IsLearner || len(member.PeerURLs) == 0 {
			continue
		}
		voters++
		if !slices.Contains(member.PeerURLs, own) && n.askEtcd(ctx, m, member.PeerURLs[0]+"/version", nil) != nil {
			silent = append(silent, member.PeerURLs[0])
		}
	}
	if voters-len(silent) > voters/2 {
		return nil, ctx.Err()
	}
	return silent, ctx.Err()
}
