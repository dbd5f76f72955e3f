package node

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Incarnation identifies the processes that were seen. It changes when any of them restarts.
type Incarnation string

// Wanted is what a node is to run.
type Wanted struct {
	// A vendor's kubelet may name a version differently than the tags of the images do. If Images is zero,
	// the control plane may run whatever its manifests say.
	Kubelet, Images version.Version

	// StaticPods are those of other people that must be running, as far as their manifests are still there.
	StaticPods []string

	// Alone lets a node pass that cannot reach its cluster.
	Alone bool
}

// CheckHealth fails, naming the first obstacle, unless the node runs the wanted version and is healthy.
func (n Node) CheckHealth(ctx context.Context, want Wanted) (Incarnation, error) {
	kubelet, err := n.kubelet(ctx)
	if err != nil {
		return "", err
	}
	running, err := n.Version(ctx, Kubelet, kubelet.executable())
	if err != nil {
		return "", err
	}
	if !running.Satisfies(want.Kubelet) {
		return "", errors.Errorf("the running kubelet is %s, not %s", running, want.Kubelet)
	}
	if err := n.checkKubelet(ctx, kubelet); err != nil {
		return "", err
	}

	processes := []string{strconv.Itoa(kubelet.pid)}
	if n.Role == job.ControlPlane {
		containers, err := n.checkControlPlane(ctx, kubelet, want.Images)
		if err != nil {
			return "", err
		}
		processes = append(processes, containers...)
	}
	if err := n.CheckStaticPods(ctx, want.StaticPods); err != nil {
		return "", err
	}

	status, err := n.nodeStatus(ctx)
	if err == nil {
		err = n.checkNodeObject(status, running)
	} else if want.Alone && ctx.Err() == nil && !errors.Is(err, errRefused) && !errors.Is(err, ErrNotFound) {
		err = nil
	}
	return Incarnation(strings.Join(processes, " ")), err
}

func (n Node) checkKubelet(ctx context.Context, kubelet kubelet) error {
	if kubelet.healthzAddress == "" {
		return nil
	}
	return errors.Wrap(n.getLocal(ctx, "http://"+kubelet.healthzAddress+"/healthz", nil), "the kubelet is not healthy")
}

// CheckObservable fails if CheckHealth would lack the means to look, so that this shows before an upgrade
// rather than after it.
func (n Node) CheckObservable(ctx context.Context) error {
	kubelet, err := n.kubelet(ctx)
	if err != nil {
		return err
	}
	if _, err := n.nodeStatus(ctx); err != nil {
		return err
	}
	if n.Role == job.ControlPlane {
		_, err = n.staticPods(ctx, kubelet)
	}
	return err
}

// checkControlPlane returns the IDs of the components' containers.
//
// A kubelet derives a static pod's UID from the manifest as it decodes it, and a new minor may decode it
// differently. It then replaces every static pod, but only some seconds after it has reported itself ready.
// So a healthy container proves nothing until it belongs to the pod that the running kubelet wants.
func (n Node) checkControlPlane(ctx context.Context, kubelet kubelet, want version.Version) ([]string, error) {
	components, err := n.controlPlane(ctx, kubelet)
	if err != nil {
		return nil, err
	}
	for _, c := range components {
		if c.name != Etcd && !want.IsZero() && !c.version.Satisfies(want) {
			return nil, errors.Errorf("the running %s is %s, not %s", c.name, c.version, want)
		}
		if !c.current {
			return nil, errors.Errorf("%s does not yet run %s", c.name, c.manifest.Image)
		}
		if err := n.probe(ctx, c.manifest); err != nil {
			return nil, err
		}
	}

	pods, err := n.staticPods(ctx, kubelet)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, c := range components {
		i := slices.IndexFunc(pods, func(p pod) bool { return p.Metadata.UID == c.container.PodUID })
		if i < 0 {
			return nil, errors.Errorf("the kubelet has yet to restart %s", c.name)
		}
		// kubeadm has the kubelet wait 10 to 20 seconds with its first probe. Where we have made them all, it can add nothing.
		if _, probed := c.manifest.probeURLs(); !probed && !pods[i].ready(c.container.ID) {
			return nil, errors.Errorf("the kubelet does not yet find %s ready", c.name)
		}
		ids = append(ids, c.container.ID)
	}
	return ids, nil
}

// staticPods asks the kubelet itself. The mirror pods in the API outlive it, and lag by up to a minute.
func (n Node) staticPods(ctx context.Context, kubelet kubelet) ([]pod, error) {
	admin, err := n.loadKubeconfig(n.Kubeconfig())
	if err != nil {
		return nil, err
	}
	var list struct{ Items []pod }
	if err := n.getLocal(ctx, "https://"+kubelet.address+"/pods", &list, admin.certificate); err != nil {
		return nil, errors.Wrap(err, "failed to ask the kubelet for its pods")
	}
	return slices.DeleteFunc(list.Items, func(p pod) bool {
		return p.Metadata.Annotations["kubernetes.io/config.source"] != "file"
	}), nil
}

type nodeStatus struct {
	NodeInfo   struct{ KubeletVersion, BootID string }
	Conditions []struct{ Type, Status, Message string }
}

func (n Node) nodeStatus(ctx context.Context) (nodeStatus, error) {
	var object struct{ Status nodeStatus }
	err := n.getObject(ctx, KubeletKubeconfig, "/api/v1/nodes/"+n.Name, &object)
	return object.Status, errors.Wrapf(err, "failed to read Node %s", n.Name)
}

// checkNodeObject shows that the running kubelet reaches the cluster: only it can have reported its version.
func (n Node) checkNodeObject(status nodeStatus, running version.Version) error {
	if reported := status.NodeInfo.KubeletVersion; reported != running.String() {
		return errors.Errorf("Node %s still reports kubelet %s", n.Name, reported)
	}
	for _, condition := range status.Conditions {
		if condition.Type != "Ready" {
			continue
		}
		if condition.Status != "True" {
			return errors.Errorf("Node %s is not ready: %s", n.Name, condition.Message)
		}
		return nil
	}
	return errors.Errorf("Node %s does not say whether it is ready", n.Name)
}
