package node

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// StaticPod is one that kubeadm did not write, such as kube-vip.
type StaticPod struct {
	// ID is the pod as namespace/name.
	ID string
	// Containers are those that are running.
	Containers []host.Container

	hostPaths []string
	manifest  string
}

// Names reports whether the pod's manifest has a host name or an address in it, as that of kube-vip has its virtual IP.
func (p StaticPod) Names(address string) bool {
	return regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(address) + `($|[^\w.-])`).MatchString(p.manifest)
}

// Mounts reports whether the pod sees a file of the node.
func (p StaticPod) Mounts(file string) bool {
	return slices.ContainsFunc(p.hostPaths, func(mounted string) bool {
		return file == mounted || strings.HasPrefix(file, strings.TrimSuffix(mounted, "/")+"/")
	})
}

// OtherStaticPods returns those that are meant to run all the time. Like the kubelet, it passes over hidden
// files and files that hold no pod.
func (n Node) OtherStaticPods(ctx context.Context, runtime host.Runtime) ([]StaticPod, error) {
	entries, err := host.List(n.Host, ManifestsDir)
	if err != nil {
		return nil, err
	}
	var pods []StaticPod
	for _, entry := range entries {
		var manifest pod
		text, err := host.ReadFile(n.Host, path.Join(ManifestsDir, entry.Name()))
		if strings.HasPrefix(entry.Name(), ".") || err != nil || yaml.Unmarshal(text, &manifest) != nil {
			continue
		}
		if name := manifest.Metadata.Name; name == "" || slices.Contains(Components, name) || cmp.Or(manifest.Spec.RestartPolicy, "Always") != "Always" {
			continue
		}
		p := StaticPod{ID: cmp.Or(manifest.Metadata.Namespace, "default") + "/" + manifest.Metadata.Name + "-" + n.Name, manifest: string(text)}
		for _, volume := range manifest.Spec.Volumes {
			if volume.HostPath.Path != "" {
				p.hostPaths = append(p.hostPaths, path.Clean(volume.HostPath.Path))
			}
		}
		pods = append(pods, p)
	}
	if len(pods) == 0 {
		return nil, nil
	}

	containers, err := runtime.Containers(ctx)
	for i := range pods {
		for _, container := range containers {
			if container.PodNamespace+"/"+container.PodName == pods[i].ID {
				pods[i].Containers = append(pods[i].Containers, container)
			}
		}
	}
	return pods, err
}

// CheckStaticPods fails if one of the OtherStaticPods with these IDs does not run.
func (n Node) CheckStaticPods(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	runtime, _, err := n.Runtime(ctx)
	if err != nil {
		return err
	}
	defer runtime.Close()
	pods, err := n.OtherStaticPods(ctx, runtime)
	for _, p := range pods {
		if len(p.Containers) == 0 && slices.Contains(ids, p.ID) {
			return cmp.Or(err, errors.Errorf("the static pod %s is not running", p.ID))
		}
	}
	return err
}

// ContainersOf picks those of one of the Components.
func (n Node) ContainersOf(containers []host.Container, component string) []host.Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c host.Container) bool {
		return c.PodNamespace != systemNamespace || c.PodName != component+"-"+n.Name || c.Name != component
	})
}
