package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"net/url"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// EtcdMember says how to reach the node's own member of etcd, with the API server's credentials. Backups store
// it, since the manifests from which it is read may be gone when it is needed.
type EtcdMember struct {
	URL      string `json:"url"`
	CAFile   string `json:"caFile"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
	DataDir  string `json:"dataDir"`
}

// EtcdMember returns nil if the node runs no etcd that kubeadm manages.
func (n Node) EtcdMember() (*EtcdMember, error) {
	if n.Role != job.ControlPlane {
		return nil, nil
	}
	var manifest pod
	if err := n.ReadYAML(ManifestPath(Etcd), &manifest); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	etcd, err := n.manifest(Etcd)
	if err != nil {
		return nil, err
	}
	apiServer, err := n.manifest(APIServer)
	if err != nil {
		return nil, err
	}

	member := &EtcdMember{
		CAFile: apiServer.flag("etcd-cafile"), CertFile: apiServer.flag("etcd-certfile"), KeyFile: apiServer.flag("etcd-keyfile"),
		DataDir: etcd.flag("data-dir"),
	}
	member.URL, _, _ = strings.Cut(etcd.flag("advertise-client-urls"), ",")
	for _, volume := range manifest.Spec.Volumes {
		if volume.Name == "etcd-data" {
			member.DataDir = cmp.Or(volume.HostPath.Path, member.DataDir)
		}
	}
	if member.URL == "" || member.DataDir == "" || member.CAFile == "" {
		return nil, failure.Errorf(job.UnsupportedHost, "%s lacks --advertise-client-urls or --data-dir, or %s lacks --etcd-cafile", ManifestPath(Etcd), ManifestPath(APIServer))
	}
	return member, nil
}

// etcdTLS is called for every request, because an upgrade renews the certificate.
func (n Node) etcdTLS(m *EtcdMember) (*tls.Config, error) {
	var content [3][]byte
	for i, file := range []string{m.CAFile, m.CertFile, m.KeyFile} {
		var err error
		if content[i], err = host.ReadFile(n.Host, file); err != nil {
			return nil, errors.Wrap(err, "failed to read the credentials for etcd")
		}
	}
	certificate, err := tls.X509KeyPair(content[1], content[2])
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{certificate}}
	config.RootCAs.AppendCertsFromPEM(content[0])
	return config, errors.Wrapf(err, "%s is no usable certificate", m.CertFile)
}

// ConnectToEtcd connects to the node's own member.
func (n Node) ConnectToEtcd(m *EtcdMember) (host.Etcd, error) {
	address, err := url.Parse(m.URL)
	if err != nil {
		return nil, errors.Wrap(err, "failed to read etcd's address")
	}
	config, err := n.etcdTLS(m)
	if err != nil {
		return nil, err
	}
	return n.Host.Etcd(address.Host, config)
}

// EtcdPeers returns the client URLs of the other members that have a vote.
func (n Node) EtcdPeers(ctx context.Context, m *EtcdMember) ([]string, error) {
	etcd, err := n.ConnectToEtcd(m)
	if err != nil {
		return nil, err
	}
	defer etcd.Close()
	return etcd.Peers(ctx)
}

// leadsEtcd only decides on an order, so a member that does not answer is no error.
func (n Node) leadsEtcd(ctx context.Context) bool {
	member, _ := n.EtcdMember()
	if member == nil {
		return false
	}
	etcd, err := n.ConnectToEtcd(member)
	if err != nil {
		return false
	}
	defer etcd.Close()
	leads, _ := etcd.Leads(ctx)
	peers, _ := etcd.Peers(ctx)
	return leads && len(peers) > 0
}

// HandOverEtcd makes a healthy peer the leader, if the node's member is. It returns that peer, or "" if there was no need.
func (n Node) HandOverEtcd(ctx context.Context, m *EtcdMember) (string, error) {
	etcd, err := n.ConnectToEtcd(m)
	if err != nil {
		return "", err
	}
	defer etcd.Close()
	if leads, err := etcd.Leads(ctx); !leads {
		return "", err
	}
	peers, err := etcd.Peers(ctx)
	for _, peer := range peers {
		if err = n.CheckEtcd(ctx, m, peer); err == nil {
			return peer, etcd.MoveLeader(ctx, peer)
		}
	}
	return "", err
}

func (n Node) askEtcd(ctx context.Context, m *EtcdMember, url string, into any) error {
	config, err := n.etcdTLS(m)
	if err != nil {
		return err
	}
	return n.get(ctx, url, host.HTTPOptions{TLS: config}, into)
}

// CheckEtcd fails unless the member at a client URL serves a linearizable read and has no alarm.
func (n Node) CheckEtcd(ctx context.Context, m *EtcdMember, url string) error {
	return errors.Wrap(n.askEtcd(ctx, m, url+"/health", nil), "etcd is not healthy")
}

// CheckQuorum fails if the peers would be no quorum without the node's own member. A sole member is a restart that
// its owner has accepted.
func (n Node) CheckQuorum(ctx context.Context, m *EtcdMember, peers []string) error {
	if len(peers) == 0 {
		return nil
	}
	var missing []string
	for _, peer := range peers {
		if peer == "" {
			missing = append(missing, "one has never started")
		} else if n.askEtcd(ctx, m, peer+"/health?exclude=NOSPACE", nil) != nil {
			missing = append(missing, peer+" is not healthy")
		}
	}
	members := len(peers) + 1
	if left, quorum := len(peers)-len(missing), members/2+1; left < quorum {
		return failure.Errorf(job.EtcdQuorumAtRisk, "etcd needs %d of its %d members, and would have %d without this one: %s",
			quorum, members, left, cmp.Or(strings.Join(missing, ", "), "add a member"))
	}
	return nil
}
