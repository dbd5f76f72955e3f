// Package balancer is the TCP load balancer in front of a cluster's API servers.
package balancer

import (
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/pkg/errors"
)

const (
	probeInterval = time.Second
	probeTimeout  = 2 * time.Second
	dialTimeout   = time.Second
)

// Balancer passes each connection to an API server that is ready. Like most balancers it notices a change only
// at its next probe, and leaves established connections alone.
type Balancer struct {
	listener net.Listener
	prober   *http.Client

	mu      sync.Mutex
	servers map[string]*server
}

type server struct {
	ready       bool
	stopProbing context.CancelFunc
}

// Listen starts a Balancer with no servers on a free port of host.
func Listen(host string) (*Balancer, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, errors.Wrap(err, "starting a balancer")
	}
	// A probe sends nothing and learns one bit, so it need not know the cluster's CA.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	b := &Balancer{listener: listener, prober: &http.Client{Transport: transport, Timeout: probeTimeout}, servers: map[string]*server{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(client)
		}
	}()
	return b, nil
}

// Port returns the port that the Balancer listens on.
func (b *Balancer) Port() int { return b.listener.Addr().(*net.TCPAddr).Port }

// Add adds the API server at host:port.
func (b *Balancer) Add(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.servers[address] != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &server{stopProbing: cancel}
	b.servers[address] = s
	go func() {
		for ctx.Err() == nil {
			ready := b.probe(ctx, address)
			b.mu.Lock()
			s.ready = ready
			b.mu.Unlock()
			time.Sleep(probeInterval)
		}
	}()
}

// Remove undoes Add.
func (b *Balancer) Remove(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.servers[address]; s != nil {
		s.stopProbing()
		delete(b.servers, address)
	}
}

// Close stops listening and probing.
func (b *Balancer) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.servers {
		s.stopProbing()
	}
	return errors.WithStack(b.listener.Close())
}

func (b *Balancer) probe(ctx context.Context, address string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/readyz", http.NoBody)
	if err != nil {
		return false
	}
	response, err := b.prober.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // So that the next probe can use the same connection.
	return response.StatusCode == http.StatusOK
}

// candidates returns the ready servers in random order.
func (b *Balancer) candidates() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var ready []string
	for address, s := range b.servers {
		if s.ready {
			ready = append(ready, address)
		}
	}
	rand.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })
	return ready
}

func (b *Balancer) forward(client net.Conn) {
	defer client.Close()
	for _, address := range b.candidates() {
		server, err := net.DialTimeout("tcp", address, dialTimeout)
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
