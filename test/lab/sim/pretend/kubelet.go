package pretend

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	manifestsDir       = "/etc/kubernetes/manifests/"
	kubeletConfigFile  = "/var/lib/kubelet/config.yaml"
	instanceConfigFile = "/var/lib/kubelet/instance-config.yaml"

	// staticPodLag is how many health probes a kubelet of a new minor answers before it restarts the static
	// pods. Counting probes instead of time makes that late for the agent at any speed.
	staticPodLag = 8
)

type kubeletState struct {
	// pid is 0 while it does not run, and stopped is true if systemd does not try to start it.
	pid, starts int
	crashes     int
	stopped     bool
	version     version.Version
	lastWords   string

	pods   map[string]*staticPod
	lag    int
	frozen bool
	// backsOff is true for a kubelet that has started with no API server to run.
	backsOff bool
	etcd     etcdState
	tls      tlsState

	// events are the starts and stops of containers, and changes of etcd's leader.
	events []string

	notReady  bool
	unhealthy map[string]bool
	// broken maps components to the version at which they cannot start.
	broken     map[string]string
	apiAway    bool
	hasAddress bool

	// reported is what the cluster last took from the kubelet.
	reported Status
}

func (m *Machine) stopKubelet() {
	m.locked(func() { m.kubelet.pid, m.kubelet.stopped, m.changed = 0, true, true })
}

func (m *Machine) restartKubelet() error {
	m.locked(func() {
		m.kubelet.pid, m.kubelet.crashes, m.kubelet.stopped, m.changed = 0, 0, false, m.kubelet.starts > 0
	})
	return m.settle()
}

// settle does what systemd and the kubelet do all the time: start what should run, and report on it. The machine
// calls it whenever somebody looks.
func (m *Machine) settle() error {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	var err error
	m.locked(func() {
		if k := &m.kubelet; k.pid == 0 && !k.stopped && !m.halted {
			if err := m.startKubelet(); err != nil {
				k.crashes++
				k.lastWords = "command failed: " + strings.ReplaceAll(err.Error(), m.options.Dir, "")
			}
		}
		if m.kubelet.pid != 0 && !m.kubelet.frozen && !m.halted {
			err = m.syncStaticPods()
		}
	})
	if err != nil {
		return err
	}

	status, reported := m.status(), Status{}
	if m.locked(func() { reported = m.kubelet.reported }); reflect.DeepEqual(status, reported) {
		return nil
	}
	if err := m.options.Cluster.Report(m.power, status); err != nil {
		return errors.Wrapf(err, "failed to report the status of %s", m.options.Name)
	}
	m.locked(func() { m.kubelet.reported = status })
	return nil
}

// startKubelet is called with mu held.
func (m *Machine) startKubelet() error {
	k := &m.kubelet
	_, v, err := m.identify(m.binary("kubelet"))
	if err != nil {
		return err
	}
	if config, _ := m.ReadFile(kubeletConfigFile); !strings.Contains(string(config), "kind: KubeletConfiguration") {
		return errors.Errorf("failed to load kubelet config file %s", kubeletConfigFile)
	}
	if err := m.validateKubelet(v, m.kubeletArgs()); err != nil {
		return err
	}
	if k.broken["kubelet"] == v.String() {
		return errors.New("failed to parse kubelet flag: unknown flag: --retired")
	}

	if own, _ := m.load(credential{path: kubeletKubeconfig}); expired(own.Leaf) {
		return errors.New("failed to run Kubelet: unable to load bootstrap kubeconfig")
	}

	k.starts++
	proc := fmt.Sprintf("/proc/%d/", k.starts)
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
	if !v.SameMinor(k.version) && slices.ContainsFunc(slices.Collect(maps.Keys(k.pods)), k.running) {
		k.lag = staticPodLag
	}
	_, err = m.ReadFile(manifestsDir + "kube-apiserver.yaml")
	k.pid, k.version, k.backsOff = k.starts, v, err != nil
	return nil
}

// probeKubelet is a request for its health.
func (m *Machine) probeKubelet() (running bool) {
	m.locked(func() {
		if running = m.kubelet.pid != 0; running {
			m.kubelet.lag = max(0, m.kubelet.lag-1)
		}
	})
	return running
}

func (m *Machine) status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	k := &m.kubelet
	status := Status{Name: m.options.Name, KubeletVersion: k.version.String(), Ready: !k.notReady && (k.pid != 0 || k.stopped)}
	for _, name := range slices.Sorted(maps.Keys(k.pods)) {
		if componentPorts[name] != "" {
			status.Components = append(status.Components, Component{Name: name, Image: k.pods[name].image, Ready: k.healthy(name)})
		}
	}
	return status
}

func (k *kubeletState) healthy(component string) bool {
	return k.running(component) && !k.unhealthy[component]
}

func (k *kubeletState) running(component string) bool {
	return k.pods[component] != nil && k.pods[component].container != ""
}

// kubeletPods is the kubelet's list of the pods that it wants. Those that it has yet to start have no status.
func (m *Machine) kubeletPods() object {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pods []object
	for name, p := range m.kubelet.pods {
		uid := m.kubelet.podUID(p.image)
		pod := object{"metadata": object{"uid": uid, "annotations": object{"kubernetes.io/config.source": "file"}}}
		if uid == p.uid {
			pod["status"] = object{"containerStatuses": []object{{"containerID": "pretend://" + p.container, "ready": m.kubelet.healthy(name)}}}
		}
		pods = append(pods, pod)
	}
	return object{"items": pods}
}
