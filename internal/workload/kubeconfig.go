package workload

import (
	"context"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// selfContained reads kubeconfig Secrets, and refuses those that reach outside themselves. Such a Secret may
// be a tenant's, and could otherwise run a program in the manager or send its token file to any server.
type selfContained struct{ client.Reader }

func (r selfContained) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := r.Reader.Get(ctx, key, object, options...); err != nil {
		return err
	}
	stored, isSecret := object.(*corev1.Secret)
	if !isSecret {
		return nil
	}
	return errors.Wrapf(checkKubeconfig(stored.Data[secret.KubeconfigDataName]), "Secret %s", key.Name)
}

// restConfig reads a Cluster's kubeconfig as the ClusterCache would.
func restConfig(ctx context.Context, management client.Reader, cluster client.ObjectKey) (*rest.Config, error) {
	data, err := kubeconfig.FromSecret(ctx, selfContained{management}, cluster)
	if err != nil {
		return nil, errors.Wrap(err, "reading the kubeconfig")
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(data)
	if err != nil {
		return nil, errors.Wrap(err, "reading the kubeconfig")
	}
	config.UserAgent, config.Timeout, config.QPS, config.Burst = userAgent, requestTimeout, qps, burst
	return config, nil
}

func checkKubeconfig(data []byte) error {
	config, err := clientcmd.Load(data)
	if err != nil {
		return errors.New("holds no kubeconfig") // The parser's error may quote it.
	}
	outside := false
	for _, user := range config.AuthInfos {
		outside = outside || user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != ""
	}
	for _, cluster := range config.Clusters {
		outside = outside || cluster.CertificateAuthority != ""
	}
	if outside {
		return errors.New("holds a kubeconfig that names a program or a file, and only embedded credentials are used")
	}
	return nil
}
