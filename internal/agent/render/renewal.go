package render

import (
	"context"
	"crypto/ecdsa"
	"crypto/rsa"
	"fmt"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
)

// firstMinorWithValidity has the API version in which certificates can be configured.
const firstMinorWithValidity = 31

// RenewalConfiguration returns a file for the --config with which "kubeadm certs renew" gives a certificate a key
// of the kind that it has. It needs no cluster, since kubeadm takes subject and names from the old certificate.
func (k Kubeadm) RenewalConfiguration(ctx context.Context, c node.Certificate, validity time.Duration) ([]byte, error) {
	v, err := k.Node.Version(ctx, node.Kubeadm, k.Program)
	if err != nil {
		return nil, err
	}
	dir, err := k.Node.CertificatesDir()
	if err != nil {
		return nil, err
	}
	cluster := object{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": v.String(), "certificatesDir": dir}
	elliptic, isECDSA := c.Leaf.PublicKey.(*ecdsa.PublicKey)
	if v.Minor() < firstMinorWithValidity {
		cluster["apiVersion"], cluster["featureGates"] = "kubeadm.k8s.io/v1beta3", object{ecdsaGate: isECDSA}
		return k.initConfiguration(cluster)
	}
	cluster["certificateValidityPeriod"] = validity.String()
	switch key, isRSA := c.Leaf.PublicKey.(*rsa.PublicKey); {
	case isRSA && slices.Contains([]int{3072, 4096}, key.N.BitLen()):
		cluster["encryptionAlgorithm"] = fmt.Sprint("RSA-", key.N.BitLen())
	case isECDSA && elliptic.Params().BitSize == 384 && v.Minor() >= 34:
		cluster["encryptionAlgorithm"] = "ECDSA-P384"
	case isECDSA:
		cluster["encryptionAlgorithm"] = "ECDSA-P256"
	}
	return k.initConfiguration(cluster)
}
