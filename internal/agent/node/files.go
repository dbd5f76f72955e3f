package node

import (
	"path"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const defaultAuthority = "/etc/kubernetes/pki/ca.crt"

// KubeletFiles configure the kubelet. kubeadm writes the last one from 1.34 on.
var KubeletFiles = []string{
	"/var/lib/kubelet/config.yaml", "/var/lib/kubelet/kubeadm-flags.env", "/var/lib/kubelet/instance-config.yaml",
}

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
