package lab

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/pkg/errors"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// The lab has its network namespace to itself, so its ports are fixed.
const (
	etcdURL       = "http://127.0.0.1:2379"
	apiServerPort = 7443

	adminUser = "admin"
)

// Scheme holds every kind that the lab and its tests handle.
var Scheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme,
		bootstrapv1.AddToScheme, runtimev1.AddToScheme, controlplanev1.AddToScheme, inplacev1.AddToScheme, labv1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}()

// management holds the credentials of the management cluster.
type management struct {
	// One certificate serves the API server, its proxies and the webhooks, which are all on 127.0.0.1.
	certPEM []byte
	cert    tls.Certificate
	// tokens are by user name.
	tokens map[string]string
}

func newManagement(dir Dir) (*management, error) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	m := &management{certPEM: certPEM, tokens: map[string]string{adminUser: rand.Text()}}
	if m.cert, err = tls.X509KeyPair(certPEM, keyPEM); err != nil {
		return nil, errors.WithStack(err)
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	for _, c := range capiComponents {
		m.tokens[c.user] = rand.Text()
	}
	var tokens []byte
	for user, token := range m.tokens {
		tokens = fmt.Appendf(tokens, "%s,%s,%[2]s,system:masters\n", token, user)
	}
	for name, content := range map[string][]byte{"tls.crt": certPEM, "tls.key": keyPEM, "sa.key": signingKey, "tokens.csv": tokens} {
		if err := os.WriteFile(dir.state(name), content, 0o600); err != nil {
			return nil, errors.WithStack(err)
		}
	}
	return m, nil
}

func (m *management) writeKubeconfig(path, server, token string) error {
	return errors.WithStack(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: server, CertificateAuthorityData: m.certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, path))
}

func (l *Lab) startManagement(ctx context.Context) (err error) {
	if l.management, err = newManagement(l.Dir); err != nil {
		return err
	}
	prefix := "/second"
	if l.first == nil {
		prefix = "/registry"
		if err := l.startEtcd(ctx); err != nil {
			return err
		}
	}
	apiServerURL := "https://" + l.address(apiServerPort)
	err = l.run("kube-apiserver", l.Dir.Binary("kube-apiserver"),
		"--etcd-servers="+etcdURL, "--etcd-prefix="+prefix,
		"--bind-address=127.0.0.1", fmt.Sprintf("--secure-port=%d", l.port(apiServerPort)),
		// There is no route to derive an address from, and no pod that would use one.
		"--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file="+l.Dir.state("tls.crt"), "--tls-private-key-file="+l.Dir.state("tls.key"),
		"--token-auth-file="+l.Dir.state("tokens.csv"),
		"--authorization-mode=RBAC",
		// Some distributions enable it, and it asks more of the manager's RBAC.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--service-account-issuer="+apiServerURL,
		"--service-account-key-file="+l.Dir.state("sa.key"), "--service-account-signing-key-file="+l.Dir.state("sa.key"))
	if err != nil {
		return err
	}

	if err := l.management.writeKubeconfig(l.Dir.Kubeconfig(), apiServerURL, l.management.tokens[adminUser]); err != nil {
		return err
	}
	if l.Config, l.Client, err = connect(l.Dir.Kubeconfig()); err != nil {
		return err
	}
	admin, err := rest.HTTPClientFor(l.Config)
	if err != nil {
		return errors.WithStack(err)
	}
	return l.awaitHealthy(ctx, admin, apiServerURL+"/readyz")
}

func (l *Lab) startEtcd(ctx context.Context) error {
	err := l.run("etcd", l.Dir.Binary("etcd"), "--data-dir="+l.Dir.state("etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL, "--listen-peer-urls=http://127.0.0.1:2380")
	if err != nil {
		return err
	}
	return l.awaitHealthy(ctx, http.DefaultClient, etcdURL+"/health")
}

// startControllerManager runs the few built-in controllers that a cluster without nodes has work for.
func (l *Lab) startControllerManager(context.Context) error {
	controllers := []string{"garbagecollector", "namespace", "clusterrole-aggregation"}
	return l.run("kube-controller-manager", l.Dir.Binary("kube-controller-manager"),
		"--kubeconfig="+l.Dir.Kubeconfig(), "--controllers="+strings.Join(controllers, ","),
		// Admission policies tell the garbage collector by its usual name.
		"--use-service-account-credentials",
		"--leader-elect=false", "--secure-port=0")
}

func connect(kubeconfig string) (*rest.Config, client.WithWatch, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, nil, errors.Wrapf(err, "reading %s", kubeconfig)
	}
	config.QPS = -1
	c, err := client.NewWithWatch(config, client.Options{Scheme: Scheme})
	return config, c, errors.WithStack(err)
}

func (l *Lab) awaitHealthy(ctx context.Context, c *http.Client, url string) error {
	return l.Eventually(ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
		if err != nil {
			return Final(err)
		}
		response, err := c.Do(request)
		if err != nil {
			return errors.WithStack(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	})
}
