package pretend

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	manifestsDir      = "/etc/kubernetes/manifests/"
	kubeletConfigFile = "/var/lib/kubelet/config.yaml"

	// staticPodLag is how many health probes a kubelet of a new minor answers before it restarts the static
	// pods. Counting probes instead of time makes that late for the agent at any speed.
	staticPodLag = 8
)

var componentPorts = map[string]string{"etcd": "2381", "kube-apiserver": "6443", "kube-controller-manager": "10257", "kube-scheduler": "10259"}

type kubeletState struct {
	pid     int
	version version.Version
	// containers maps each running component to its container.
	containers map[string]host.Container
	lag        int

	notReady  bool
	unhealthy map[string]bool
	// reported is what the cluster last took from the kubelet.
	reported Status
}

// podUID depends on the kubelet's minor, as the real hash of a decoded manifest does.
func (k *kubeletState) podUID(image string) string {
	return fmt.Sprintf("%s-as-read-by-%d", image, k.version.Minor())
}

func (m *Machine) restartKubelet() error {
	_, v, err := m.identify(m.binary("kubelet"))
	if err != nil {
		return err
	}
	var pid int
	m.locked(func() { pid = m.kubelet.pid + 1 })
	proc := fmt.Sprintf("/proc/%d/", pid)
	if err := m.WriteFile(proc+"cmdline", []byte(m.binary("kubelet")+"\x00--config="+kubeletConfigFile+"\x00")); err != nil {
		return err
	}
	program, err := disk.Resolve(m.Path(m.binary("kubelet")))
	if err != nil {
		return err
	}
	if err := os.Link(program, m.Path(proc+"exe")); err != nil {
		return err
	}

	firstBoot := pid == 1
	m.locked(func() {
		k := &m.kubelet
		if len(k.containers) > 0 && !v.SameMinor(k.version) {
			k.lag = staticPodLag
		}
		k.pid, k.version = pid, v
		m.changed = m.changed || !firstBoot
	})
	if firstBoot {
		return m.syncStaticPods()
	}
	return m.report()
}

// probeKubelet is a request for its health.
func (m *Machine) probeKubelet() error {
	var due bool
	m.locked(func() {
		due = m.kubelet.lag == 1
		m.kubelet.lag = max(0, m.kubelet.lag-1)
	})
	if due {
		return m.syncStaticPods()
	}
	return nil
}

// syncStaticPods runs what the manifests say.
func (m *Machine) syncStaticPods() error {
	images := map[string]string{}
	for name := range componentPorts {
		content, err := m.ReadFile(manifestsDir + name + ".yaml")
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var pod struct {
			Spec struct{ Containers []struct{ Image string } }
		}
		if err != nil || yaml.Unmarshal(content, &pod) != nil || len(pod.Spec.Containers) == 0 {
			return errors.Errorf("the manifest of %s cannot be read", name)
		}
		images[name] = pod.Spec.Containers[0].Image
	}

	m.locked(func() {
		m.kubelet.containers = map[string]host.Container{}
		for name, image := range images {
			uid := m.kubelet.podUID(image)
			m.kubelet.containers[name] = host.Container{
				ID: "container-of-" + uid, Name: name, Image: image,
				PodNamespace: "kube-system", PodName: name + "-" + m.options.Name, PodUID: uid,
			}
		}
	})
	return m.report()
}

func (m *Machine) status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	k := &m.kubelet
	status := Status{Name: m.options.Name, KubeletVersion: k.version.String(), Ready: !k.notReady}
	for _, name := range slices.Sorted(maps.Keys(k.containers)) {
		status.Components = append(status.Components, Component{Name: name, Image: k.containers[name].Image, Ready: !k.unhealthy[name]})
	}
	return status
}

func (m *Machine) report() error {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	status := m.status()
	if err := m.options.Cluster.Report(m.power, status); err != nil {
		return errors.Wrapf(err, "failed to report the status of %s", m.options.Name)
	}
	m.locked(func() { m.kubelet.reported = status })
	return nil
}

// kubeletPods is the kubelet's list of the pods that it wants. Those that it has yet to start have no status.
func (m *Machine) kubeletPods() object {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pods []object
	for name, container := range m.kubelet.containers {
		uid := m.kubelet.podUID(container.Image)
		pod := object{"metadata": object{"uid": uid, "annotations": object{"kubernetes.io/config.source": "file"}}}
		if uid == container.PodUID {
			pod["status"] = object{"containerStatuses": []object{{"containerID": "pretend://" + container.ID, "ready": !m.kubelet.unhealthy[name]}}}
		}
		pods = append(pods, pod)
	}
	return object{"items": pods}
}

// containerRuntime knows an image by its name alone, and has a registry with every image there is.
type containerRuntime struct{ *Machine }

func (containerRuntime) Close() error { return nil }

func (r containerRuntime) Image(_ context.Context, name string) (image *host.Image, _ error) {
	r.locked(func() {
		if r.images[name] {
			image = &host.Image{ID: name, Names: []string{name}}
		}
	})
	return image, nil
}

func (r containerRuntime) Pull(ctx context.Context, name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.withheld != "" && strings.Contains(name, r.withheld) {
		return errors.Errorf("failed to pull %s: not found", name)
	}
	r.images[name], r.pulled = true, append(r.pulled, name)
	return nil
}

func (r containerRuntime) Containers(context.Context) ([]host.Container, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.kubelet.containers)), nil
}
