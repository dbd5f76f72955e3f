package node

import (
	"context"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	endpointAnnotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
	mirrorAnnotation   = "kubernetes.io/config.mirror"
	systemPods         = "/api/v1/namespaces/kube-system/pods"
)

// APIEndpoint reads from the manifest the annotation that an upgrade reads from its mirror pod.
func (n Node) APIEndpoint() (netip.AddrPort, error) {
	var manifest pod
	if err := n.ReadYAML(ManifestPath(APIServer), &manifest); err != nil {
		return netip.AddrPort{}, err
	}
	endpoint, err := netip.ParseAddrPort(manifest.Metadata.Annotations[endpointAnnotation])
	return endpoint, errors.Wrapf(err, "kubeadm needs the node's address and port in the annotation %s of %s", endpointAnnotation, ManifestPath(APIServer))
}

// KubeletServer returns the API server that the kubelet uses, and whether that is the node's own.
func (n Node) KubeletServer() (server string, local bool, _ error) {
	kubeconfig, err := n.loadKubeconfig(KubeletKubeconfig)
	if err != nil {
		return "", false, err
	}
	own, err := n.APIEndpoint()
	return kubeconfig.server, kubeconfig.server == "https://"+own.String(), err
}

// ShutdownDelay is how long the API server goes on serving after it has told its balancer that it is not ready.
func (n Node) ShutdownDelay() time.Duration {
	manifest, _ := n.manifest(APIServer) // Without the manifest, or without the flag, there is none.
	delay, _ := time.ParseDuration(manifest.flag("shutdown-delay-duration"))
	return delay
}

// VirtualIP returns the host of the control plane's endpoint if it leads to this node, and otherwise "". It only
// decides on an order, so a name that cannot be looked up is no error.
func (n Node) VirtualIP(ctx context.Context) string {
	admin, err := n.loadKubeconfig(AdminKubeconfig)
	if err != nil {
		return ""
	}
	endpoint, err := url.Parse(admin.server)
	if err != nil {
		return ""
	}
	if held, _ := n.Host.HasAddress(ctx, endpoint.Hostname()); !held {
		return ""
	}
	return endpoint.Hostname()
}

// OtherAPIServers returns the versions of other nodes' API servers. One is zero if its image's tag is no version.
func (n Node) OtherAPIServers(ctx context.Context) ([]version.Version, error) {
	var list struct{ Items []pod }
	if err := n.getObject(ctx, n.Kubeconfig(), systemPods+"?labelSelector=component%3D"+APIServer, &list); err != nil {
		return nil, errors.Wrap(err, "failed to list the API servers")
	}
	var versions []version.Version
	for _, p := range list.Items {
		if container, found := p.container(APIServer); found && p.Metadata.Name != APIServer+"-"+n.Name {
			versions = append(versions, imageVersion(container.Image))
		}
	}
	return versions, nil
}

// CheckMirrorPods fails unless the API shows the very pods that the components run in.
func (n Node) CheckMirrorPods(ctx context.Context) error {
	kubelet, err := n.kubelet(ctx)
	if err != nil {
		return err
	}
	components, err := n.controlPlane(ctx, kubelet)
	if err != nil {
		return err
	}
	var mirrors struct{ Items []pod }
	if err := n.getObject(ctx, n.Kubeconfig(), systemPods+"?fieldSelector=spec.nodeName%3D"+n.Name, &mirrors); err != nil {
		return errors.Wrap(err, "failed to list the mirror pods")
	}
	for _, c := range components {
		if !slices.ContainsFunc(mirrors.Items, func(p pod) bool { return p.Metadata.Annotations[mirrorAnnotation] == c.container.PodUID }) {
			return errors.Errorf("the kubelet has yet to renew the mirror pod of %s", c.name)
		}
	}
	return nil
}
