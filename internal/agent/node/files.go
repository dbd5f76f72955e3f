package node

import (
	"path"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Where kubeadm keeps a node's files.
const (
	ManifestsDir   = "/etc/kubernetes/manifests"
	KubeadmTempDir = "/etc/kubernetes/tmp"

	KubeletConfigFile  = "/var/lib/kubelet/config.yaml"
	KubeadmFlagsFile   = "/var/lib/kubelet/kubeadm-flags.env"
	InstanceConfigFile = "/var/lib/kubelet/instance-config.yaml"

	defaultAuthority = "/etc/kubernetes/pki/ca.crt"
)

// KubeletFiles configure the kubelet. Every upgrade rewrites the first, and kubeadm writes the last from 1.34 on.
var KubeletFiles = []string{KubeletConfigFile, KubeadmFlagsFile, InstanceConfigFile}

// Credentials returns the kubeconfigs, certificates and keys that an upgrade may write, whether or not the node
// has them, and the cluster's certificate authority, which it does not write. Whatever else people keep beside
// these, such as the keys that encrypt Secrets, must never go back in time.
func (n Node) Credentials() (files []string, authority string, err error) {
	if n.Role != job.ControlPlane {
		return []string{KubeletKubeconfig}, defaultAuthority, nil
	}
	dir, err := n.CertificatesDir()
	if err != nil {
		return nil, "", err
	}
	member, err := n.EtcdMember()
	if err != nil {
		return nil, "", err
	}

	for _, name := range []string{"kubelet", "admin", "super-admin", "controller-manager", "scheduler"} {
		files = append(files, "/etc/kubernetes/"+name+".conf")
	}
	leaves := []string{"apiserver", "apiserver-kubelet-client", "front-proxy-client"}
	if member != nil {
		leaves = append(leaves, "apiserver-etcd-client", "etcd/server", "etcd/peer", "etcd/healthcheck-client")
	}
	for _, leaf := range leaves {
		files = append(files, path.Join(dir, leaf+".key"), path.Join(dir, leaf+".crt"))
	}
	return files, path.Join(dir, "ca.crt"), nil
}

// ReadYAML decodes one of the node's files.
func (n Node) ReadYAML(file string, into any) error {
	data, err := host.ReadFile(n.Host, file)
	if err != nil {
		return err
	}
	return errors.Wrapf(yaml.Unmarshal(data, into), "failed to read %s", file)
}
