package pretend

import (
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	apiServerCertificate = "/etc/kubernetes/pki/apiserver.crt"
	etcdClientPair       = "/etc/kubernetes/pki/apiserver-etcd-client"

	// kubeletConfig is the kubelet's configuration as kubeadm writes it.
	kubeletConfig = "kind: KubeletConfiguration\nhealthzPort: 10248\n"
)

// writeManifests does for the control plane what "kubeadm init" does.
func (m *Machine) writeManifests(config clusterConfiguration) error {
	if err := m.writePKI(config); err != nil {
		return err
	}
	files := map[string][]byte{}
	for name, content := range m.manifests(config) {
		files[manifestsDir+name+".yaml"] = content
	}
	if config.Etcd.External == nil {
		files[etcdDatabase] = []byte("{}")
	}
	for name, content := range files {
		if err := m.WriteFile(name, content); err != nil {
			return err
		}
	}
	return nil
}

// renewCertificates renews what an upgrade does. Stock leaves etcd's alone unless it replaces etcd's manifest.
func (m *Machine) renewCertificates(config clusterConfiguration, ofEtcd bool) error {
	for _, c := range m.renewable() {
		if !ofEtcd && strings.HasPrefix(c.name, "etcd-") {
			continue
		}
		if err := m.reissue(c, time.Now().Add(config.validity())); err != nil {
			return err
		}
	}
	return nil
}

// replaceManifest moves a file into place, so that the kubelet never sees half of it.
func (m *Machine) replaceManifest(component string, content []byte) error {
	const pending = "/etc/kubernetes/upgraded-manifest"
	if err := m.WriteFile(pending, content); err != nil {
		return err
	}
	if err := os.Chmod(m.Path(pending), 0o600); err != nil {
		return err
	}
	return os.Rename(m.Path(pending), m.Path(manifestsDir+component+".yaml"))
}

// manifests returns the static pods that kubeadm writes, by component.
func (m *Machine) manifests(config clusterConfiguration) map[string][]byte {
	const template = `apiVersion: v1
kind: Pod
metadata: {name: %[1]s, namespace: kube-system, annotations: {kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: "192.0.2.1:6443"}}
spec:
  containers:
  - name: %[1]s
    image: %[2]s
%[4]s    ports: [{name: probe-port, containerPort: %[3]s}]
    livenessProbe:
      httpGet: {scheme: HTTPS, host: 127.0.0.1, port: probe-port, path: /livez}
`
	commands := map[string]string{
		"etcd": "    command: [etcd, --data-dir=/var/lib/etcd, '--advertise-client-urls=https://" + etcdAddress +
			"', '--initial-advertise-peer-urls=https://" + etcdPeerAddress + "']\n",
		"kube-apiserver": "    command: [kube-apiserver, --etcd-cafile=/etc/kubernetes/pki/etcd/ca.crt, --etcd-certfile=" + etcdClientPair +
			".crt, --etcd-keyfile=" + etcdClientPair + ".key]\n",
	}
	manifests := map[string][]byte{}
	for name, image := range config.staticPodImages() {
		manifests[name] = fmt.Appendf(nil, template, name, image, componentPorts[name], commands[name])
	}
	return manifests
}
