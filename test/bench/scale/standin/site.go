//go:build bench

// Package standin plays all but the manager and the management cluster's API server, cheaply enough for a thousand
// Machines on two cores: workload clusters, their nodes, and Cluster API's controllers. It speaks the real protocols
// and judges nothing. That an upgrade is safe is for the other tests to show.
package standin

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// Site is a workload cluster with one control-plane node. It listens on loopback addresses of its own, so it needs
// the lab's network namespace.
type Site struct {
	Name, Version string
	Workers       int
	// Dark makes it accept connections and never answer, which costs the manager as much time as lost packets do.
	Dark bool
	// UpgradeTime is how long a node takes for its upgrade.
	UpgradeTime time.Duration
	// Observe is shown each request to the API server.
	Observe func(*http.Request)

	store       *store
	addresses   map[string]string
	kubeconfig  []byte
	connections atomic.Int64
}

var (
	addressesTaken atomic.Uint32

	// servingKeys serve every site, since RSA keys are slow to make.
	servingKeys = sync.OnceValues(func() ([2][]byte, error) {
		certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(serverName, nil, nil)
		return [2][]byte{certPEM, keyPEM}, errors.WithStack(err)
	})
)

const serverName = "kubernetes"

// NodeNames has the control-plane node first. They are the Machines' names too.
func (s *Site) NodeNames() []string {
	names := []string{s.Name + "-cp"}
	for i := range s.Workers {
		names = append(names, fmt.Sprintf("%s-w%04d", s.Name, i))
	}
	return names
}

// Connections counts those that are open to the API server and the nodes.
func (s *Site) Connections() int { return int(s.connections.Load()) }

// Start serves until ctx ends.
func (s *Site) Start(ctx context.Context) error {
	s.store, s.addresses = newStore(), map[string]string{}
	s.populate()
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return errors.WithStack(err)
	}
	hostKey, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return errors.WithStack(err)
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil }}
	config.AddHostKey(hostKey)
	for _, name := range s.NodeNames() {
		if s.addresses[name], err = s.listen(ctx, 22, func(listener net.Listener) {
			for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
				go func() {
					s.connections.Add(1)
					defer s.connections.Add(-1)
					s.serveSSH(socket, config)
				}()
			}
		}); err != nil {
			return err
		}
	}
	return s.startAPIServer(ctx)
}

func (s *Site) startAPIServer(ctx context.Context) error {
	keys, err := servingKeys()
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(keys[0], keys[1])
	if err != nil {
		return errors.WithStack(err)
	}
	server := &http.Server{
		Handler: apiServer{s.store, s.Observe}, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}},
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			s.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		},
	}
	address, err := s.listen(ctx, 6443, func(listener net.Listener) { _ = server.ServeTLS(listener, "", "") }) // It ends with the listener.
	if err != nil {
		return err
	}
	// The comment keeps client-go from sharing one transport between the sites, as it could not with a CA for each.
	authority := fmt.Appendf(nil, "# %s\n%s", s.Name, keys[0])
	s.kubeconfig, err = clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{s.Name: {Server: "https://" + address + ":6443", TLSServerName: serverName, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{s.Name: {Token: "admin"}},
		Contexts:       map[string]*clientcmdapi.Context{s.Name: {Cluster: s.Name, AuthInfo: s.Name}},
		CurrentContext: s.Name,
	})
	return errors.WithStack(err)
}

// listen takes the next address from 127.64.0.0 on, which the lab's simulated clusters do not reach.
func (s *Site) listen(ctx context.Context, port uint16, serve func(net.Listener)) (address string, _ error) {
	n := addressesTaken.Add(1)
	ip := netip.AddrFrom4([4]byte{127, 64 + byte(n>>16), byte(n >> 8), byte(n)})
	listener, err := net.Listen("tcp", netip.AddrPortFrom(ip, port).String())
	if err != nil {
		return "", errors.WithStack(err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if !s.Dark {
		go serve(listener)
	}
	return ip.String(), nil
}
