package workload

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/etcd"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/proxy"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const etcdTimeout = 5 * time.Second

// EtcdProblems asks the etcd member on each of the control-plane Nodes how it is, through the API server as
// KCP does. KCP's own conditions will not do: they stand still while the Cluster is paused.
// It returns what is wrong, by Node.
func (w *Cluster) EtcdProblems(ctx context.Context, nodes []string) (map[string]string, error) {
	credentials, err := w.etcdCredentials(ctx)
	if err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	views, failures := make([]etcdView, len(nodes)), make([]error, len(nodes))
	for i, node := range nodes {
		asking.Go(func() { views[i], failures[i] = w.askEtcd(ctx, node, credentials.Clone()) })
	}
	asking.Wait()

	problems := map[string]string{}
	for i, node := range nodes {
		if failures[i] != nil {
			problems[node] = fmt.Sprintf("its etcd member does not answer (%v)", failures[i])
		} else if problem := views[i].problem(node, nodes); problem != "" {
			problems[node] = problem
		}
	}
	return problems, nil
}

// etcdView is the etcd cluster as one member sees it.
type etcdView struct {
	hasLeader bool
	members   []*etcd.Member
	alarms    []etcd.MemberAlarm
}

func (w *Cluster) askEtcd(ctx context.Context, node string, credentials *tls.Config) (etcdView, error) {
	member, err := etcd.NewClient(ctx, etcd.ClientConfiguration{
		Endpoint:    "etcd-" + node,
		Proxy:       proxy.Proxy{Kind: "pods", Namespace: metav1.NamespaceSystem, KubeConfig: rest.CopyConfig(w.config), Port: 2379},
		TLSConfig:   credentials,
		DialTimeout: etcdTimeout,
		CallTimeout: etcdTimeout,
		Logger:      zap.NewNop(),
	})
	if err != nil {
		return etcdView{}, err
	}
	defer member.Close()

	view := etcdView{hasLeader: member.LeaderID != 0}
	// Listing members is linearizable, so an answer shows that this member is part of a quorum.
	if view.members, err = member.Members(ctx); err != nil {
		return etcdView{}, err
	}
	view.alarms, err = member.Alarms(ctx)
	return view, err
}

func (v etcdView) problem(node string, nodes []string) string {
	if !v.hasLeader {
		return "its etcd member has no leader"
	}
	// A member without a node may be dead, and still counts towards the quorum.
	if len(v.members) != len(nodes) {
		return fmt.Sprintf("etcd has %d members for %d control-plane nodes", len(v.members), len(nodes))
	}
	i := slices.IndexFunc(v.members, func(m *etcd.Member) bool { return m.Name == node })
	switch {
	case i < 0:
		return "etcd has no member named " + node
	case v.members[i].IsLearner:
		return "its etcd member is still a learner"
	}
	for _, alarm := range v.alarms {
		switch {
		case alarm.Type == etcd.AlarmOK:
		case alarm.MemberID == v.members[i].ID:
			return "its etcd member has raised the alarm " + describeAlarm(alarm.Type)
		case !slices.ContainsFunc(v.members, func(m *etcd.Member) bool { return m.ID == alarm.MemberID }):
			// An alarm outlasts the member that raised it, and goes on refusing everybody's writes.
			return fmt.Sprintf("etcd's former member %x has left the alarm %s", alarm.MemberID, describeAlarm(alarm.Type))
		}
	}
	return ""
}

// describeAlarm also says what to do, since no alarm ends by itself.
func describeAlarm(alarm etcd.AlarmType) string {
	remedy := "replace the corrupt member"
	if alarm == etcd.AlarmNoSpace {
		remedy = "compact and defragment etcd"
	}
	return fmt.Sprintf(`%s (%s, then run "etcdctl alarm disarm")`, etcd.AlarmTypeName[alarm], remedy)
}

// etcdCredentials issues a short-lived client certificate from the etcd CA that Cluster API keeps.
func (w *Cluster) etcdCredentials(ctx context.Context) (*tls.Config, error) {
	stored, err := secret.GetFromNamespacedName(ctx, w.management, client.ObjectKeyFromObject(w.cluster), secret.EtcdCA)
	if err != nil {
		return nil, errors.Wrap(err, "reading the etcd CA")
	}
	ca, err := tls.X509KeyPair(stored.Data[secret.TLSCrtDataName], stored.Data[secret.TLSKeyDataName])
	if err != nil {
		return nil, errors.Wrapf(err, "reading the etcd CA in Secret %s", stored.Name)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, errors.Wrap(err, "making a key for etcd")
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: userAgent},
		NotBefore:   time.Now().Add(-time.Hour), // Edge clocks drift.
		NotAfter:    time.Now().Add(time.Hour),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, errors.Wrap(err, "issuing a certificate for etcd")
	}

	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},

		// The client dials the member's pod by name, which is not in its certificate, so only the issuer is checked.
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection takes its place.
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots})
			return err
		},
	}, nil
}
