package pretend

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
)

const etcdPeerAddress = "192.0.2.1:2380"

// servers say which certificate is shown at which address.
var servers = map[string]string{"127.0.0.1:6443": "apiserver", localAPIEndpoint: "apiserver", etcdAddress: "etcd-server", etcdPeerAddress: "etcd-peer"}

// tlsState is what the machine's processes make of their certificates.
type tlsState struct {
	// loaded are those that each component read at its last start, by name.
	loaded map[string]*x509.Certificate
	// deaf keeps the API server from noticing a new serving certificate.
	deaf bool
	// rejects is a certificate with which its reader does not start, unless it is the one in accepted.
	rejects  string
	accepted *x509.Certificate
}

// loadCertificates is called with mu held, as a component starts. An API server gives up without its etcd.
func (m *Machine) loadCertificates(component string) error {
	state := &m.kubelet.tls
	if state.loaded == nil {
		state.loaded = map[string]*x509.Certificate{}
	}
	for _, c := range credentials {
		if c.reader != component || !m.has(c) {
			continue
		}
		pair, _ := m.load(c) // startContainer judges the one that tests tear.
		if state.loaded[c.name] = pair.Leaf; c.name == state.rejects && !state.accepted.Equal(pair.Leaf) {
			return errors.Errorf("failed to use the certificate %s", c.name)
		}
	}
	if component == "kube-apiserver" && (expired(state.loaded["apiserver-etcd-client"]) || m.etcdIsCutOff()) {
		return errors.New("error creating leases: error creating storage factory: context deadline exceeded")
	}
	return nil
}

func expired(certificate *x509.Certificate) bool {
	return certificate != nil && time.Now().After(certificate.NotAfter)
}

// etcdIsCutOff reports whether expired certificates keep etcd from its quorum. It is called with mu held.
func (m *Machine) etcdIsCutOff() bool {
	peers := m.kubelet.etcd.peers
	valid := slices.DeleteFunc(slices.Clone(peers), func(peer EtcdPeer) bool { return peer.Expired })
	return len(valid)+1 <= (len(peers)+1)/2
}

// handshake shows a client that wants to see it the certificate of one of the machine's servers.
func (m *Machine) handshake(address string, config *tls.Config) error {
	c, err := m.credential(servers[address])
	if err != nil || config.VerifyConnection == nil {
		return nil // It is none of them.
	}
	if err := m.settle(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	state := &m.kubelet.tls
	if pair, err := m.load(c); err == nil && c.name == "apiserver" && !state.deaf {
		state.loaded[c.name] = pair.Leaf
	}
	if !m.kubelet.running(c.reader) || state.loaded[c.name] == nil || (address == etcdAddress && m.etcdIsCutOff()) {
		return refused(address)
	}
	return config.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{state.loaded[c.name]}})
}

func (m *Machine) serveEtcdPeer(request *http.Request) (code int, body any, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	atPeerPort := func(address string) string { return strings.Replace(address, ":2379", ":2380", 1) }
	members, answers := []object{{"peerURLs": []string{"https://" + etcdPeerAddress}}}, request.URL.Host == etcdPeerAddress && m.kubelet.running("etcd")
	for i, peer := range m.kubelet.etcd.peers {
		members = append(members, object{"peerURLs": []string{"https://" + atPeerPort(peerAddress(i))}})
		answers = answers || (request.URL.Host == atPeerPort(peerAddress(i)) && !peer.Down && !peer.Expired)
	}
	if !answers {
		return 0, nil, refused(request.URL.Host)
	}
	return http.StatusOK, members, nil
}

// renewOne is "kubeadm certs renew" with a name.
func (k *kubeadm) renewOne(name string) error {
	m := k.machine
	config, err := k.readConfigFile()
	if err != nil {
		return err
	}
	c, err := m.credential(name)
	if err != nil {
		return err
	}
	if _, err := m.load(c); err != nil {
		return errors.Wrapf(err, "failed to load existing certificate %s", name)
	}
	if k.failsAt(DoesNothing) || !slices.Contains(m.renewable(), c) {
		return nil
	}
	m.locked(func() { m.changed = true })
	return m.reissue(c, time.Now().Add(config.validity()))
}

// LoadedCertificate returns the one of that name that its component uses, or nil if that does not run.
func (m *Machine) LoadedCertificate(name string) (loaded *x509.Certificate) {
	c, _ := m.credential(name) // An unknown one has no component.
	if m.ContainerOf(c.reader) != "" {
		m.locked(func() { loaded = m.kubelet.tls.loaded[name] })
	}
	return loaded
}

// StopReloading keeps the API server from serving a new certificate until it is restarted.
func (m *Machine) StopReloading() { m.locked(func() { m.kubelet.tls.deaf = true }) }

// RejectRenewed keeps a component from starting with any other certificate of that name than the present one.
func (m *Machine) RejectRenewed(name string) error {
	present, err := m.Certificate(name)
	m.locked(func() { m.kubelet.tls.rejects, m.kubelet.tls.accepted = name, present })
	return err
}
