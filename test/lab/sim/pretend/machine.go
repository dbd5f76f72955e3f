// Package pretend is a kubeadm node that exists only as a directory and some goroutines, with an SSH server,
// systemd, kubeadm, a kubelet and a container runtime. The agent that runs on it is the real one.
package pretend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Options describe a machine.
type Options struct {
	// Dir becomes the root of its disk.
	Dir string

	Name         string
	ControlPlane bool
	Version      string
	Cluster      Cluster

	// Architecture is in Go's spelling. The default is this program's own.
	Architecture string
	// BinDir holds kubeadm, kubelet and kubectl. The default is /usr/bin.
	BinDir string
	// KubeletUsesBalancer sets a control-plane node up as kubeadm did until 1.30.
	KubeletUsesBalancer bool
	// FewCertificates leaves out most of them, for a test whose cost grows with each file.
	FewCertificates bool
	// Files are there before kubeadm runs, which uses the certificate authorities among them.
	Files map[string][]byte

	// AuthorizedKey logs in as root, or as any other user, who then needs sudo.
	AuthorizedKey ssh.PublicKey

	// Speed is how many times faster than asked for its processes' sleeps end.
	Speed time.Duration
}

// Machine is a running node. Its methods are safe to call concurrently.
type Machine struct {
	options Options
	// power ends when the machine is closed, and tasks are the goroutines that then have to end.
	power    context.Context
	powerOff context.CancelFunc
	tasks    sync.WaitGroup

	platter platter

	// reporting keeps reports to the cluster in order. It is taken before mu.
	reporting sync.Mutex

	// mu guards all that follows.
	mu        sync.Mutex
	kubelet   kubeletState
	kubeadm   kubeadmState
	sshd      sshdState
	system    systemState
	units     map[string]*unit
	processes map[*process]bool
	halted    bool
	images    map[string]bool
	pulled    []string
	withheld  string
	intercept func(Operation) error
	changed   bool
	packages  []Package

	containerd containerdState
	// kubeletSettings are what the cluster adds to the kubelet's configuration.
	kubeletSettings string
}

var binaryNames = []string{"kubeadm", "kubelet", "kubectl"}

// Boot sets a machine up as kubeadm would have, and reports it to its cluster. It does not listen yet.
func Boot(options Options) (*Machine, error) {
	options.Architecture = cmp.Or(options.Architecture, runtime.GOARCH)
	options.BinDir = cmp.Or(options.BinDir, "/usr/bin")
	m := &Machine{options: options, units: map[string]*unit{}, processes: map[*process]bool{}, images: map[string]bool{}}
	m.platter.dir = m.Path("/")
	m.power, m.powerOff = context.WithCancel(context.Background())
	m.kubelet.unhealthy = map[string]bool{}
	m.sshd.hangUp = map[net.Conn]context.CancelFunc{}
	m.ChangeHostKey()

	if err := m.install(); err != nil {
		m.Close()
		return nil, errors.Wrapf(err, "failed to boot %s", options.Name)
	}
	return m, nil
}

func (m *Machine) install() error {
	files := map[string][]byte{
		"/bin/sh":                   nil,
		"/run/systemd/system/.keep": nil,
		"/etc/systemd/system/multi-user.target.wants/.keep": nil,
		unifiedCgroupsFile: nil,
		kubeadmFlagsFile:   kubeadmFlags(m.options.Version),
		kubeletConfigFile:  []byte("kind: KubeletConfiguration\nhealthzPort: 10248\n"),
	}
	maps.Copy(files, m.options.Files)
	for _, name := range binaryNames {
		files[m.binary(name)] = Binary(name, m.options.Version)
	}
	for name, content := range files {
		if err := m.WriteFile(name, content); err != nil {
			return err
		}
	}
	for _, name := range binaryNames {
		if err := os.Chmod(m.Path(m.binary(name)), 0o755); err != nil {
			return err
		}
	}

	if err := m.bootKernel(); err != nil {
		return err
	}
	if m.options.ControlPlane {
		config, err := m.clusterConfiguration(m.power)
		if err != nil {
			return err
		}
		config.KubernetesVersion = m.options.Version
		for _, image := range config.staticPodImages() {
			m.images[image] = true
		}
		if err := m.writeManifests(config); err != nil {
			return err
		}
	}
	if err := m.installPrograms(); err != nil {
		return err
	}
	if err := m.RenewKubeconfig(kubeletKubeconfig, time.Now().Add(year)); err != nil {
		return err
	}
	if err := m.restartKubelet(); err != nil {
		return err
	}
	return m.SyncDisk()
}

// Close powers the machine off, and waits until nothing touches its disk any more.
func (m *Machine) Close() {
	m.locked(m.powerOff)
	m.StopListening()
	m.tasks.Wait()
	m.platter.forget()
}

// spawn starts a task unless the machine is off. The caller holds mu.
func (m *Machine) spawn(task func()) bool {
	if m.power.Err() != nil {
		return false
	}
	m.tasks.Go(task)
	return true
}

func (m *Machine) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// Path returns where a file of the machine really is.
func (m *Machine) Path(name string) string {
	return filepath.Join(m.options.Dir, filepath.Clean("/"+name))
}

// ReadFile reads from the machine's disk.
func (m *Machine) ReadFile(name string) ([]byte, error) { return os.ReadFile(m.Path(name)) }

// WriteFile writes to the machine's disk, creating directories as needed. Like kubeadm, it syncs nothing.
func (m *Machine) WriteFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(m.Path(name)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(m.Path(name), content, 0o644)
}

// writeDurably is like WriteFile, but no power cut undoes it.
func (m *Machine) writeDurably(name string, content []byte) error {
	if err := m.WriteFile(name, content); err != nil {
		return err
	}
	return m.platter.syncWithName(m.Path(name))
}

// Binary returns the content of a file that pretend machines run as kubeadm, kubelet or kubectl of any version.
func Binary(name, version string) []byte {
	return fmt.Appendf(nil, "pretend %s %s\n", name, version)
}

// BinaryFor is like Binary, but only machines of one architecture run it.
func BinaryFor(architecture, name, version string) []byte {
	return fmt.Appendf(Binary(name, version), "%s\n", architecture)
}

func (m *Machine) binary(name string) string { return m.options.BinDir + "/" + name }

// identify is the reverse of Binary.
func (m *Machine) identify(file string) (name string, v version.Version, err error) {
	content, err := m.ReadFile(file)
	if err != nil {
		return "", v, err
	}
	fields := strings.Fields(string(content))
	if len(fields) < 3 || fields[0] != "pretend" || (len(fields) > 3 && fields[3] != m.options.Architecture) {
		return "", v, errors.Errorf("%s: exec format error", file)
	}
	v, err = version.Parse(fields[2])
	return fields[1], v, err
}
