package sim

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ConfigureControlPlane gives a KubeadmControlPlane what it needs to run on simulated nodes. It declares etcd
// external, since KCP would otherwise try to reach each member by port-forwarding through a kubelet.
func ConfigureControlPlane(kcp *controlplanev1.KubeadmControlPlane) {
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd = bootstrapv1.Etcd{External: bootstrapv1.ExternalEtcd{
		Endpoints: []string{"https://etcd.invalid:2379"},
		CAFile:    "/etc/kubernetes/pki/etcd/ca.crt",
		CertFile:  "/etc/kubernetes/pki/apiserver-etcd-client.crt",
		KeyFile:   "/etc/kubernetes/pki/apiserver-etcd-client.key",
	}}
}

// createEtcdSecrets supplies the credentials for an external etcd. KCP parses them and never uses them.
func createEtcdSecrets(ctx context.Context, management client.Client, cluster *clusterv1.Cluster) error {
	ca, err := newCA("etcd-ca")
	if err != nil {
		return err
	}
	apiServer, err := issue(ca, certs.Config{CommonName: "kube-apiserver-etcd-client", Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil {
		return err
	}
	for purpose, data := range map[secret.Purpose]map[string][]byte{
		secret.EtcdCA:              {secret.TLSCrtDataName: ca.Cert},
		secret.APIServerEtcdClient: {secret.TLSCrtDataName: apiServer.Cert, secret.TLSKeyDataName: apiServer.Key},
	} {
		s := &corev1.Secret{Type: clusterv1.ClusterSecretType, Data: data, ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace, Name: secret.Name(cluster.Name, purpose),
			Labels: map[string]string{clusterv1.ClusterNameLabel: cluster.Name},
		}}
		if err := management.Create(ctx, s); client.IgnoreAlreadyExists(err) != nil {
			return errors.Wrapf(err, "failed to create Secret %s", s.Name)
		}
	}
	return nil
}

// recordCertificateExpiry spares KCP asking the node's own API server, again through a kubelet.
func recordCertificateExpiry(ctx context.Context, management client.Client, machine *clusterv1.Machine) error {
	config := &unstructured.Unstructured{}
	config.SetGroupVersionKind(bootstrapv1.GroupVersion.WithKind("KubeadmConfig"))
	config.SetNamespace(machine.Namespace)
	config.SetName(machine.Spec.Bootstrap.ConfigRef.Name)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`,
		clusterv1.MachineCertificatesExpiryDateAnnotation, time.Now().AddDate(1, 0, 0).UTC().Format(time.RFC3339))
	return errors.Wrapf(management.Patch(ctx, config, client.RawPatch(types.MergePatchType, patch)), "failed to annotate KubeadmConfig %s", config.GetName())
}

func newCA(name string) (certs.KeyPair, error) {
	return newKeyPair(func(key *ecdsa.PrivateKey) (*x509.Certificate, error) {
		return certutil.NewSelfSignedCACert(certutil.Config{CommonName: name}, key)
	})
}

func issue(ca certs.KeyPair, config certs.Config) (certs.KeyPair, error) {
	caCert, err := certs.DecodeCertPEM(ca.Cert)
	if err != nil {
		return certs.KeyPair{}, errors.Wrap(err, "failed to read the CA's certificate")
	}
	caKey, err := certs.DecodePrivateKeyPEM(ca.Key)
	if err != nil {
		return certs.KeyPair{}, errors.Wrap(err, "failed to read the CA's key")
	}
	return newKeyPair(func(key *ecdsa.PrivateKey) (*x509.Certificate, error) {
		return config.NewSignedCert(key, caCert, caKey)
	})
}

func newKeyPair(sign func(*ecdsa.PrivateKey) (*x509.Certificate, error)) (certs.KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certs.KeyPair{}, err
	}
	certificate, err := sign(key)
	if err != nil {
		return certs.KeyPair{}, errors.Wrap(err, "failed to sign a certificate")
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return certs.KeyPair{Cert: certs.EncodeCertPEM(certificate), Key: keyPEM}, err
}
