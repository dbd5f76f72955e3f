//go:build e2e && e2efull

package release

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/vishvananda/netlink"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const siteNode = "cp1"

// site is a lab cluster of one node that is ready for `clusterctl init`.
type site struct {
	node       node.ID
	client     client.WithWatch
	kubeconfig string
	// home holds clusterctl's configuration and its repositories.
	home string
}

func newSite(t *testing.T, cluster *lab.Cluster) *site {
	t.Helper()
	s := &site{
		node:       node.ID{Namespace: cluster.Namespace, Cluster: cluster.Name, Name: siteNode},
		client:     cluster.Workload,
		kubeconfig: theLab.Dir.WorkloadKubeconfig(cluster.Namespace, cluster.Name),
		home:       t.TempDir(),
	}
	t.Cleanup(func() { s.keepLogs(t) })
	s.routeToPods(t)
	s.kubectl(t, "create", "-f", theSupplies.path("cert-manager/deploy/crds"))
	s.kubectl(t, "wait", "crds", "--all", "--for=condition=Established", "--timeout=5m")
	s.publishProviders(t)
	return s
}

func (s *site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return kubectl(t, s.kubeconfig, args...)
}

func (s *site) onNode(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd, err := node.Command(t.Context(), theLab.Dir.Nodes(), s.node, args...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return cmd
}

// routeToPods lets the lab answer the site's pods, which call their own cluster through its balancer.
// The route is in the lab's network namespace.
func (s *site) routeToPods(t *testing.T) {
	t.Helper()
	address := s.kubectl(t, "get", "node", siteNode, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
	pods, err := netlink.ParseIPNet(node.PodNetwork)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	NewWithT(t).Expect(netlink.RouteAdd(&netlink.Route{Dst: pods, Gw: net.ParseIP(address)})).To(Succeed())
}

// serveOfficialDownloads makes the lab's mirror answer the node as dl.k8s.io, the source when no policy names one.
func (s *site) serveOfficialDownloads(t *testing.T) {
	t.Helper()
	const host = "dl.k8s.io"
	g := NewWithT(t)
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	g.Expect(err).NotTo(HaveOccurred())
	mirror, err := url.Parse(theLab.Mirror.URL)
	g.Expect(err).NotTo(HaveOccurred())
	listener, err := tls.Listen("tcp", node.Gateway+":443", &tls.Config{Certificates: []tls.Certificate{pair}})
	g.Expect(err).NotTo(HaveOccurred())
	server := &http.Server{Handler: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: mirror.Scheme, Host: mirror.Host}), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // Serve returns when the test closes it.
	t.Cleanup(func() { _ = server.Close() })

	for path, text := range map[string]string{"/etc/hosts": node.Gateway + " " + host + "\n", "/etc/ssl/certs/ca-certificates.crt": string(certPEM)} {
		tee := s.onNode(t, "tee", "--append", path)
		tee.Stdin = strings.NewReader(text)
		output(t, tee)
	}
}

// keepLogs saves what the site's pods have logged, which would otherwise go with the node's disk.
func (s *site) keepLogs(t *testing.T) {
	t.Helper()
	cmd, err := node.Command(context.Background(), theLab.Dir.Nodes(), s.node, "sh", "-c", "tail --lines=2000 /var/log/pods/capi-*/*/*.log")
	if err != nil {
		t.Log("The pods' logs are lost:", err)
		return
	}
	logs, _ := process.Output(cmd) // There are none if the test ended early.
	NewWithT(t).Expect(os.WriteFile(theLab.Dir.Log("site-pods"), []byte(logs), 0o600)).To(Succeed())
}
