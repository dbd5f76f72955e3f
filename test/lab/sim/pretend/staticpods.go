package pretend

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

var componentPorts = map[string]string{"etcd": "2381", "kube-apiserver": "6443", "kube-controller-manager": "10257", "kube-scheduler": "10259"}

// virtualIPPod gives up the address of the control plane's endpoint when it stops.
const virtualIPPod = "kube-vip"

// staticPod is one with a single container of its own name.
type staticPod struct {
	image, uid string
	// container is the ID of the one that runs, or "".
	container string
	starts    int
	// lastWords is why the last one ended, if it crashed.
	lastWords string
}

// podUID depends on the kubelet's minor, as the real hash of a decoded manifest does.
func (k *kubeletState) podUID(image string) string {
	return fmt.Sprintf("%s-as-read-by-%d", image, k.version.Minor())
}

// syncStaticPods runs what the manifests say. It is called with mu held.
func (m *Machine) syncStaticPods() error {
	k := &m.kubelet
	entries, err := os.ReadDir(m.Path(manifestsDir))
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	pods := map[string]*staticPod{}
	for _, entry := range entries {
		content, _ := m.ReadFile(manifestsDir + entry.Name()) // It may just have been replaced.
		found := parseManifest(content)
		if strings.HasPrefix(entry.Name(), ".") || found.image == "" {
			continue
		}
		p := k.pods[found.name]
		if p == nil || p.image != found.image || (p.uid != k.podUID(p.image) && k.lag == 0) {
			p = &staticPod{image: found.image, uid: k.podUID(found.image)}
		}
		pods[found.name] = p
	}
	k.pods = pods

	for name, p := range pods {
		if p.container != "" {
			continue
		}
		p.starts++
		if err := m.startContainer(name, p.image); err != nil {
			p.lastWords = err.Error()
		} else {
			p.container, p.lastWords = fmt.Sprintf("container-%d-of-%s", p.starts, p.uid), ""
			k.events = append(k.events, "start "+name)
		}
	}
	return nil
}

func (m *Machine) startContainer(name, image string) error {
	if err := m.loadCertificates(name); err != nil {
		return err
	}
	if name == "etcd" {
		return m.startEtcd(image)
	}
	if broken := m.kubelet.broken[name]; broken != "" && broken == versionOf(image) {
		return errors.New("Error: unknown flag: --retired")
	}
	if certificate, _ := m.ReadFile(apiServerCertificate); name == "kube-apiserver" && !strings.HasSuffix(string(certificate), "-----\n") {
		return errors.New("tls: failed to find any PEM data in certificate input")
	}
	return nil
}

type manifest struct{ name, image string }

// parsedManifests spares the tests most of their CPU time.
var parsedManifests sync.Map

// parseManifest returns no image for a component's manifest that is cut short.
func parseManifest(content []byte) manifest {
	if known, ok := parsedManifests.Load(string(content)); ok {
		return known.(manifest)
	}
	var pod struct {
		Metadata struct{ Name string }
		Spec     struct {
			Containers []struct {
				Image         string
				LivenessProbe struct{ HTTPGet object }
			}
		}
	}
	var found manifest
	if yaml.Unmarshal(content, &pod) == nil && len(pod.Spec.Containers) > 0 {
		if container := pod.Spec.Containers[0]; componentPorts[pod.Metadata.Name] == "" || container.LivenessProbe.HTTPGet != nil {
			found = manifest{pod.Metadata.Name, container.Image}
		}
	}
	parsedManifests.Store(string(content), found)
	return found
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

func (containerRuntime) ImagesDir(context.Context) (string, error) { return "/var/lib", nil }

func (r containerRuntime) Containers(context.Context) (containers []host.Container, err error) {
	err = r.settle()
	r.locked(func() {
		for name, p := range r.kubelet.pods {
			if p.container != "" {
				containers = append(containers, host.Container{
					ID: p.container, Name: name, Image: p.image, PodNamespace: "kube-system", PodName: name + "-" + r.options.Name, PodUID: p.uid,
				})
			}
		}
	})
	return containers, err
}

func (r containerRuntime) Stop(ctx context.Context, id string, grace time.Duration) error {
	r.locked(func() {
		k := &r.kubelet
		for name, p := range k.pods {
			if p.container == id && ctx.Err() == nil {
				p.container, r.changed, k.events = "", true, append(k.events, fmt.Sprintf("stop %s within %s", name, grace))
				k.hasAddress = k.hasAddress && name != virtualIPPod
			}
		}
	})
	return ctx.Err()
}

func (r containerRuntime) LastRun(_ context.Context, _, _, container string) (*host.Run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.kubelet.pods[container]
	if p == nil {
		return nil, nil
	}
	r.kubeadm.logWasRead = true
	run := &host.Run{Restarts: p.starts - 1, LogFiles: []string{"/run/pods/" + container + ".log"}}
	const prefix = "2026-01-10T02:00:00Z stderr F "
	return run, r.WriteFile(run.LogFiles[0], []byte(prefix+"Starting "+p.image+"\n"+prefix+cmp.Or(p.lastWords, "Not ready")+"\n"))
}
