package sim

import (
	"context"
	"crypto/x509"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/pkg/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const apiServerPort = 6443

// frugalFlags switch off whatever costs CPU and that neither Cluster API nor an upgrade uses, since many
// clusters share a small machine. RBAC objects are stored, but not enforced.
var frugalFlags = []string{
	"--runtime-config=api/all=false,v1=true,apps/v1=true,policy/v1=true,rbac.authorization.k8s.io/v1=true," +
		"storage.k8s.io/v1=true,authentication.k8s.io/v1=true,authorization.k8s.io/v1=true,coordination.k8s.io/v1=true," +
		"apiregistration.k8s.io/v1=true,apiextensions.k8s.io/v1=true,networking.k8s.io/v1=true,discovery.k8s.io/v1=true," + // The server itself needs these.
		"admissionregistration.k8s.io/v1=true," + // A drain looks for webhooks. None is ever called.
		"storage.k8s.io/v1alpha1=true", // For tests to call a deprecated API. 1.35 removes it.
	"--authorization-mode=AlwaysAllow",
	"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,Priority,RuntimeClass,ResourceQuota,LimitRanger,PodSecurity," +
		"DefaultIngressClass,DefaultStorageClass,PersistentVolumeClaimResize,MutatingAdmissionWebhook,ValidatingAdmissionWebhook," +
		"MutatingAdmissionPolicy,ValidatingAdmissionPolicy",
	"--feature-gates=APIServerIdentity=false",
	"--watch-cache=false",
	"--enable-priority-and-fairness=false",
	"--endpoint-reconciler-type=none",
	"--etcd-compaction-interval=0",
	"--etcd-count-metric-poll-period=0",
	"--etcd-db-metric-poll-interval=0",
	"--profiling=false",
}

// startAPIServer starts a server that trusts, and is vouched for by, the CA that KCP made for the cluster. It
// returns an administrator's configuration.
func (c *cluster) startAPIServer(ctx context.Context) (*rest.Config, error) {
	caSecret, err := secret.Get(ctx, c.options.Management, c.key, secret.ClusterCA)
	if err != nil {
		return nil, errors.Wrap(err, "failed to read the cluster's CA")
	}
	ca := certs.KeyPair{Cert: caSecret.Data[secret.TLSCrtDataName], Key: caSecret.Data[secret.TLSKeyDataName]}
	// One certificate serves the server and the backend's own client.
	own, err := issue(ca, certs.Config{
		CommonName: "kube-apiserver", Organization: []string{"system:masters"},
		AltNames: certs.AltNames{IPs: []net.IP{net.ParseIP(c.apiAddress())}},
		Usages:   []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}

	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return nil, err
	}
	file := func(name string) string { return filepath.Join(c.dir, name) }
	for name, content := range map[string][]byte{"ca.crt": ca.Cert, "tls.crt": own.Cert, "tls.key": own.Key} {
		if err := os.WriteFile(file(name), content, 0o600); err != nil {
			return nil, err
		}
	}

	if c.apiServer != nil {
		c.apiServer.Kill() // An earlier start did not get as far as a working cluster.
	}
	cmd := exec.Command(c.options.APIServerBinary, append([]string{
		"--bind-address=" + c.apiAddress(), "--advertise-address=" + c.apiAddress(), "--secure-port=" + strconv.Itoa(apiServerPort),
		"--etcd-servers=" + c.options.EtcdURL, "--etcd-prefix=" + c.prefix,
		"--client-ca-file=" + file("ca.crt"), "--tls-cert-file=" + file("tls.crt"), "--tls-private-key-file=" + file("tls.key"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + file("tls.key"), "--service-account-signing-key-file=" + file("tls.key"),
		"--service-cluster-ip-range=10.96.0.0/24",
	}, frugalFlags...)...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	if c.apiServer, err = process.Start(cmd, file("kube-apiserver.log")); err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(c.apiAddress(), strconv.Itoa(apiServerPort)),
		TLSClientConfig: rest.TLSClientConfig{CAData: ca.Cert, CertData: own.Cert, KeyData: own.Key},
		QPS:             -1,
	}, nil
}
