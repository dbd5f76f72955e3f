package node

import (
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// pod is what the agent reads of a Pod.
type pod struct {
	Metadata struct {
		Name, Namespace, UID string
		Annotations          map[string]string
	}
	Spec struct {
		Containers    []containerSpec
		RestartPolicy string
		Volumes       []struct {
			Name     string
			HostPath struct{ Path string }
		}
	}
	Status struct {
		ContainerStatuses []struct {
			ContainerID string
			Ready       bool
		}
	}
}

func (p pod) container(name string) (_ containerSpec, found bool) {
	for _, container := range p.Spec.Containers {
		if container.Name == name {
			return container, true
		}
	}
	return containerSpec{}, false
}

type containerSpec struct {
	Name, Image   string
	Command, Args []string
	Ports         []struct {
		Name          string
		ContainerPort int
	}
	ReadinessProbe, LivenessProbe, StartupProbe *probe
}

func (c containerSpec) flag(name string) string {
	return flags(slices.Concat(c.Command, c.Args)).get(name)
}

func (p pod) ready(containerID string) bool {
	for _, status := range p.Status.ContainerStatuses {
		if strings.HasSuffix(status.ContainerID, "://"+containerID) {
			return status.Ready
		}
	}
	return false
}

// ImageIn returns the image of a component's manifest, or "" if that cannot be read.
func ImageIn(manifest []byte, component string) string {
	var p pod
	if yaml.Unmarshal(manifest, &p) != nil {
		return ""
	}
	container, _ := p.container(component)
	return container.Image
}

// imageVersion returns the zero Version unless the image's tag is one of Kubernetes.
func imageVersion(image string) version.Version {
	// A tag cannot hold the "+" of a build suffix, so kubeadm writes "_".
	v, _ := version.Parse(strings.ReplaceAll(ImageTag(image), "_", "+"))
	return v
}

// ImageTag returns the tag of an image, without any digest.
func ImageTag(image string) string {
	name, _, _ := strings.Cut(image, "@")
	return name[strings.LastIndex(name, ":")+1:]
}
