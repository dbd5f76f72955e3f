package lab

import (
	"fmt"
	"sync/atomic"

	"github.com/pkg/errors"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node/boot"
)

const (
	virtualIPManifestPath = "/etc/kubernetes/manifests/kube-vip.yaml"
	virtualIPPort         = 6443
)

// virtualIPs counts those given to clusters. A process has only one lab.
var virtualIPs atomic.Int32

// virtualIPManifest has the shape that the templates of Cluster API's providers give kube-vip's.
const virtualIPManifest = `apiVersion: v1
kind: Pod
metadata:
  name: kube-vip
  namespace: kube-system
spec:
  hostNetwork: true
  hostAliases:
  - ip: 127.0.0.1
    hostnames: [kubernetes]
  containers:
  - name: kube-vip
    image: %s
    env:
    - name: address
      value: %s
    - name: port
      value: "%d"
    - name: vip_interface
      value: %s
    securityContext:
      capabilities:
        add: [NET_ADMIN, NET_RAW]
    volumeMounts:
    - name: kubeconfig
      mountPath: /etc/kubernetes/admin.conf
  volumes:
  - name: kubeconfig
    hostPath:
      type: File
      path: /etc/kubernetes/admin.conf
`

// useVirtualIP makes the endpoint an address that a static pod on one of the control-plane nodes holds.
func (l *Lab) useVirtualIP(o *Objects) error {
	if l.inventory.Nodes == nil || !l.inventory.Nodes.Has(artifacts.VirtualIPImage) {
		return errors.Errorf("Cluster %s asks for a virtual IP; start the lab with real nodes and Options.VirtualIP", o.Cluster.Name)
	}
	address, err := node.VirtualIP(int(virtualIPs.Add(1)))
	if err != nil {
		return err
	}
	o.LabCluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: address.String(), Port: virtualIPPort}

	spec := &o.ControlPlane.Spec.KubeadmConfigSpec
	spec.Files = append(spec.Files, bootstrapv1.File{
		Path:    virtualIPManifestPath,
		Content: fmt.Sprintf(virtualIPManifest, artifacts.VirtualIPImage, address, virtualIPPort, boot.Interface),
	})
	// admin.conf gets its rights from kubeadm init, which cannot grant them before somebody holds the address.
	spec.PreKubeadmCommands = append(spec.PreKubeadmCommands,
		"if [ -f /run/kubeadm/kubeadm.yaml ]; then sed -i '/ path:/s/admin/super-admin/' "+virtualIPManifestPath+"; fi")
	return nil
}
