package pretend

import (
	"os"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// Installed returns the versions of kubeadm, kubelet and kubectl on the disk.
func (m *Machine) Installed() map[string]string {
	versions := map[string]string{}
	for _, name := range binaryNames {
		if _, v, err := m.identify(m.binary(name)); err == nil {
			versions[name] = v.String()
		}
	}
	return versions
}

// Running returns the version of the running kubelet, and on a control-plane node also those of
// kube-apiserver, kube-controller-manager and kube-scheduler.
func (m *Machine) Running() map[string]string {
	status := m.status()
	versions := map[string]string{"kubelet": status.KubeletVersion}
	for _, component := range status.Components {
		if component.Name != "etcd" {
			versions[component.Name] = versionOf(component.Image)
		}
	}
	return versions
}

// Changed reports whether anything that runs has been touched since the first boot: a binary replaced, kubeadm
// past its checks, or the kubelet restarted. Staging does not count.
func (m *Machine) Changed() bool {
	for _, installed := range m.Installed() {
		if installed != m.options.Version {
			return true
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

// Staged returns the versions of which the agent holds all three binaries.
func (m *Machine) Staged() []string {
	const dir = wire.StateDir + "/staged/"
	entries, _ := os.ReadDir(m.Path(dir)) // No directory, no versions.
	var versions []string
	for _, entry := range entries {
		if !slices.ContainsFunc(binaryNames, func(name string) bool {
			_, err := os.Stat(m.Path(dir + entry.Name() + "/" + name))
			return err != nil
		}) {
			versions = append(versions, entry.Name())
		}
	}
	return versions
}

// Pulled returns the images that have been pulled since the first boot, in order.
func (m *Machine) Pulled() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.pulled)
}

// WithholdImages makes pulls fail for the images whose name contains a text. "" withholds none.
func (m *Machine) WithholdImages(containing string) { m.locked(func() { m.withheld = containing }) }

// KubeadmCalls returns the arguments, joined by spaces, of every call of kubeadm but those for its version.
func (m *Machine) KubeadmCalls() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.kubeadm.calls)
}

// KubeadmUpgrades returns those of the KubeadmCalls that were to change the node: no checks, no image lists.
func (m *Machine) KubeadmUpgrades() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.kubeadm.upgrades)
}

// TakeRealTime has the agent's sleeps last as long as it asks, and each of the KubeadmCalls last so long.
func (m *Machine) TakeRealTime(kubeadm time.Duration) { m.locked(func() { m.kubeadm.takes = kubeadm }) }

func (m *Machine) kubeadmTime() (takes time.Duration) {
	m.locked(func() { takes = m.kubeadm.takes })
	return takes
}

// Gate holds "kubeadm upgrade" after its checks. By then the agent has installed the new kubeadm and set
// Journal.Changed, while the control plane and the kubelet are still the old ones.
type Gate struct {
	machine *Machine
	open    chan struct{}
	waiting int
}

// HoldKubeadm makes upgrades wait at a gate until it is released.
func (m *Machine) HoldKubeadm() *Gate {
	gate := &Gate{machine: m, open: make(chan struct{})}
	m.locked(func() { m.kubeadm.gate = gate })
	return gate
}

// Waiting reports whether a kubeadm is at the gate now.
func (g *Gate) Waiting() bool {
	g.machine.mu.Lock()
	defer g.machine.mu.Unlock()
	return g.waiting > 0
}

// Release opens the gate for good. It may be called more than once.
func (g *Gate) Release() {
	g.machine.locked(func() {
		select {
		case <-g.open:
		default:
			close(g.open)
		}
	})
}

// KubeadmFault is a point at which kubeadm fails.
type KubeadmFault int

const (
	// InPreflight fails kubeadm's checks, so that the job fails without having changed the node.
	InPreflight KubeadmFault = iota + 1
	// BeforeChange fails the upgrade itself before it writes anything. The agent has replaced kubeadm by then.
	BeforeChange
	// AfterChange fails the upgrade after it has replaced the control plane's static pods.
	AfterChange
	// DoesNothing has the upgrade exit with 0 before it writes anything.
	DoesNothing
	// RevertsManifests has an upgrade whose component does not start wait until the agent has read its log, and
	// then put the old manifests back.
	RevertsManifests
)

// Always is a number of times that never runs out.
const Always = -1

// FailKubeadm makes kubeadm fail the next so many times that it gets to a point. 0 times repairs it.
func (m *Machine) FailKubeadm(at KubeadmFault, times int) {
	m.locked(func() { m.kubeadm.fault, m.kubeadm.faultsLeft = at, times })
}

// SetNodeReady sets the Node's Ready condition. It stays so across restarts of the kubelet, so an upgrade does
// not succeed while it is false.
func (m *Machine) SetNodeReady(ready bool) error {
	m.locked(func() { m.kubelet.notReady = !ready })
	return m.settle()
}

// SetComponentHealthy sets the health of a static pod such as "kube-scheduler", at its own endpoint and in its
// mirror pod. It stays so across upgrades.
func (m *Machine) SetComponentHealthy(component string, healthy bool) error {
	m.locked(func() { m.kubelet.unhealthy[component] = !healthy })
	return m.settle()
}

// BreakVersion keeps the kubelet, or a static pod such as "etcd", from starting at a version of Kubernetes.
// "" repairs it.
func (m *Machine) BreakVersion(component, version string) {
	m.locked(func() {
		if m.kubelet.broken == nil {
			m.kubelet.broken = map[string]string{}
		}
		m.kubelet.broken[component] = version
	})
}

// FreezeStaticPods has the kubelet leave them as they are, whatever their manifests say.
func (m *Machine) FreezeStaticPods() { m.locked(func() { m.kubelet.frozen = true }) }

// SetAPIAway cuts the agent off from the control plane's endpoint.
func (m *Machine) SetAPIAway(away bool) { m.locked(func() { m.kubelet.apiAway = away }) }

// HoldVirtualIP gives the machine the address of the control plane's endpoint.
func (m *Machine) HoldVirtualIP(hold bool) { m.locked(func() { m.kubelet.hasAddress = hold }) }

// ContainerOf returns the ID of the container that a static pod runs, or "".
func (m *Machine) ContainerOf(pod string) (id string) {
	_ = m.settle() // A failure to report leaves the container as it is.
	m.locked(func() {
		if p := m.kubelet.pods[pod]; p != nil {
			id = p.container
		}
	})
	return id
}

// Settled reports whether the kubelet has no restart of the static pods still to come.
func (m *Machine) Settled() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kubelet.lag == 0
}

// TakeEvents returns what has happened to the static pods since the last call, such as "start etcd".
func (m *Machine) TakeEvents() (events []string) {
	m.locked(func() { events, m.kubelet.events = m.kubelet.events, nil })
	return events
}
