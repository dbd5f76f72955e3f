package node

import (
	"context"
	"io/fs"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// kubeadm gives a component's manifest, pod and container the same name.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// Components are the static pods that kubeadm writes, each before those that depend on it.
var Components = []string{Etcd, APIServer, ControllerManager, Scheduler}

const systemNamespace = "kube-system"

// ManifestPath returns the file of one of the Components.
func ManifestPath(component string) string { return ManifestsDir + "/" + component + ".yaml" }

// component is a running part of the control plane.
type component struct {
	name      string
	manifest  containerSpec
	container host.Container

	// current is whether the container runs the image that the manifest names.
	current bool
	// version is zero if no tag of the running image is a version.
	version version.Version
}

// controlPlane sets each manifest beside what the container runtime runs for it. It needs no API server.
func (n Node) controlPlane(ctx context.Context, kubelet kubelet) ([]component, error) {
	runtime, err := n.Host.Runtime(kubelet.runtimeEndpoint)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	containers, err := runtime.Containers(ctx)
	if err != nil {
		return nil, err
	}

	var components []component
	for _, name := range Components {
		c := component{name: name}
		c.manifest, err = n.manifest(name)
		if name == Etcd && errors.Is(err, fs.ErrNotExist) {
			continue // etcd is external.
		}
		if err != nil {
			return nil, err
		}
		if c.container, err = n.soleContainer(containers, name); err != nil {
			return nil, err
		}
		if err := c.identifyImage(ctx, runtime); err != nil {
			return nil, err
		}
		components = append(components, c)
	}
	return components, nil
}

func (n Node) manifest(component string) (containerSpec, error) {
	var manifest pod
	if err := n.ReadYAML(ManifestPath(component), &manifest); err != nil {
		return containerSpec{}, err
	}
	if container, found := manifest.container(component); found {
		return container, nil
	}
	return containerSpec{}, errors.Errorf("%s has no container named %s", ManifestPath(component), component)
}

func (n Node) soleContainer(containers []host.Container, component string) (host.Container, error) {
	found := n.ContainersOf(containers, component)
	switch len(found) {
	case 0:
		return host.Container{}, failure.Errorf(job.Unhealthy, "%s is not running", component)
	case 1:
		return found[0], nil
	}
	return host.Container{}, failure.Errorf(job.Unhealthy, "%s is being replaced: it has %d containers", component, len(found))
}

// identifyImage goes by image IDs, since a runtime reports any one of an image's names for a container.
func (c *component) identifyImage(ctx context.Context, runtime host.Runtime) error {
	running, err := runtime.Image(ctx, c.container.Image)
	if err != nil || running == nil {
		return err
	}
	wanted, err := runtime.Image(ctx, c.manifest.Image)
	if err != nil {
		return err
	}
	names := running.Names
	if c.current = wanted != nil && wanted.ID == running.ID; c.current {
		names = append([]string{c.manifest.Image}, names...)
	}
	for _, name := range names {
		if c.version = imageVersion(name); !c.version.IsZero() {
			break
		}
	}
	return nil
}
