package pretend

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	etcdDatabase = "/var/lib/etcd/member/snap/db"
	etcdAddress  = "192.0.2.1:2379"
)

// EtcdPeer is another member of the machine's etcd.
type EtcdPeer struct {
	// Version is the Kubernetes version whose etcd it runs.
	Version string
	Down    bool
	// Expired is a member that runs, and whose certificates nobody accepts.
	Expired bool
}

type etcdState struct {
	peers       []EtcdPeer
	badSnapshot bool
	leads       bool
}

// etcdData is etcd's database. Minor is the cluster's version, which no older member can serve.
type etcdData struct {
	Minor  int
	Writes []string
}

// etcdTag is made up, but changes its minor with the same versions of Kubernetes as the real one.
func etcdTag(kubernetes string) string {
	minor, series := version.MustParse(kubernetes).Minor(), 5
	for _, since := range []uint64{34, 37} {
		if minor >= since {
			series++
		}
	}
	return fmt.Sprintf("3.%d.%d-0", series, minor)
}

func etcdMinor(tag string) (minor int) {
	_, _ = fmt.Sscanf(tag, "3.%d", &minor) // A test's own tag may be none of etcd's.
	return minor
}

// SetEtcdPeers gives the machine's etcd other members. It has none at first.
func (m *Machine) SetEtcdPeers(peers ...EtcdPeer) {
	m.locked(func() {
		if m.kubelet.etcd.peers = peers; m.kubelet.running("etcd") {
			_ = m.raiseEtcdVersion(m.kubelet.pods["etcd"].image) // A failure shows when the data is read.
		}
	})
}

// LeadEtcd makes the machine's member the leader, until it hands that over.
func (m *Machine) LeadEtcd() { m.locked(func() { m.kubelet.etcd.leads = true }) }

// DamageSnapshots makes etcd send snapshots that do not match their checksum.
func (m *Machine) DamageSnapshots(damage bool) {
	m.locked(func() { m.kubelet.etcd.badSnapshot = damage })
}

// EtcdWrite is a client's write through the API server. It is durable unless there is an error.
func (m *Machine) EtcdWrite(value string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.halted || !m.kubelet.healthy("etcd") || !m.kubelet.healthy("kube-apiserver") {
		return errors.New("connection refused")
	}
	data, err := m.readEtcd()
	if err != nil {
		return err
	}
	data.Writes = append(data.Writes, value)
	return m.writeEtcd(data)
}

// EtcdData returns the writes that etcd's data holds.
func (m *Machine) EtcdData() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, err := m.readEtcd()
	return data.Writes, err
}

// EtcdVersion returns the version of the running etcd, such as 3.5.33-0, or "".
func (m *Machine) EtcdVersion() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.kubelet.running("etcd") {
		return ""
	}
	return versionOf(m.kubelet.pods["etcd"].image)
}

// The functions down to servingEtcd are called with mu held.

func (m *Machine) readEtcd() (data etcdData, err error) {
	content, err := m.ReadFile(etcdDatabase)
	if err == nil {
		err = json.Unmarshal(content, &data)
	}
	return data, errors.Wrap(err, "failed to open the database")
}

func (m *Machine) writeEtcd(data etcdData) error {
	content, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return m.writeDurably(etcdDatabase, content)
}

// startEtcd has a broken sole member do its worst: it raises the cluster's version, and then fails.
func (m *Machine) startEtcd(image string) error {
	data, err := m.readEtcd()
	if err != nil {
		return err
	}
	if etcdMinor(versionOf(image)) < data.Minor {
		return errors.New("invalid downgrade; server version is lower than determined cluster version")
	}
	broken := m.kubelet.broken["etcd"] != "" && etcdTag(m.kubelet.broken["etcd"]) == versionOf(image)
	if !broken || len(m.kubelet.etcd.peers) == 0 {
		err = m.raiseEtcdVersion(image)
	}
	if broken {
		return errors.New("failed to listen for clients")
	}
	return err
}

func (m *Machine) raiseEtcdVersion(image string) error {
	data, err := m.readEtcd()
	lowest := etcdMinor(versionOf(image))
	for _, peer := range m.kubelet.etcd.peers {
		if lowest = min(lowest, etcdMinor(etcdTag(peer.Version))); peer.Down {
			return err
		}
	}
	if err != nil || lowest <= data.Minor {
		return err
	}
	data.Minor = lowest
	return m.writeEtcd(data)
}

// servingEtcd returns the tag of the member at an address, or "" if it is down.
func (m *Machine) servingEtcd(address string) string {
	if address == etcdAddress && m.kubelet.running("etcd") && !m.etcdIsCutOff() {
		return versionOf(m.kubelet.pods["etcd"].image)
	}
	for i, peer := range m.kubelet.etcd.peers {
		if address == peerAddress(i) && !peer.Down && !peer.Expired {
			return etcdTag(peer.Version)
		}
	}
	return ""
}

func peerAddress(i int) string { return fmt.Sprintf("192.0.2.%d:2379", i+2) }

func (m *Machine) serveEtcd(request *http.Request) (code int, body object, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	tag := m.servingEtcd(request.URL.Host)
	if tag == "" {
		return 0, nil, refused(request.URL.Host)
	}
	if request.URL.Path == "/health" && request.URL.Host == etcdAddress && !m.kubelet.healthy("etcd") {
		return http.StatusServiceUnavailable, nil, nil
	}
	data, err := m.readEtcd()
	return http.StatusOK, object{"etcdserver": strings.TrimSuffix(tag, "-0"), "etcdcluster": fmt.Sprintf("3.%d.0", data.Minor)}, err
}

func (p *process) Etcd(string, *tls.Config) (host.Etcd, error) {
	return etcdClient{p.machine}, p.life.Err()
}

type etcdClient struct{ *Machine }

func (etcdClient) Close() error { return nil }

func (c etcdClient) Peers(context.Context) (peers []string, err error) {
	c.locked(func() {
		for i := range c.kubelet.etcd.peers {
			peers = append(peers, "https://"+peerAddress(i))
		}
		if c.servingEtcd(etcdAddress) == "" {
			peers, err = nil, refused(etcdAddress)
		}
	})
	return peers, err
}

func (c etcdClient) Leads(context.Context) (leads bool, _ error) {
	c.locked(func() { leads = c.kubelet.etcd.leads && c.kubelet.running("etcd") })
	return leads, nil
}

func (c etcdClient) MoveLeader(_ context.Context, peer string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if address := strings.TrimPrefix(peer, "https://"); c.servingEtcd(address) == "" {
		return refused(address)
	}
	c.kubelet.etcd.leads, c.kubelet.events = false, append(c.kubelet.events, "lead "+peer)
	return nil
}

func (c etcdClient) Snapshot(context.Context) (io.Reader, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.kubelet.running("etcd") {
		return nil, refused(etcdAddress)
	}
	const sector = 512
	content, err := c.ReadFile(etcdDatabase)
	content = append(content, bytes.Repeat([]byte(" "), sector-len(content)%sector)...)
	checksum := sha256.Sum256(content)
	if c.kubelet.etcd.badSnapshot {
		content[0]++
	}
	return bytes.NewReader(slices.Concat(content, checksum[:])), err
}
