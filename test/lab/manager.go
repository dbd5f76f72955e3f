package lab

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pkg/errors"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	// ManagerNamespace is that of the shipped manifests.
	ManagerNamespace = "capi-inplace-system"
	// ManagerServiceAccount is the identity that the manager runs under.
	ManagerServiceAccount = "capi-inplace-manager"

	// KubeKeyAnnotation is a further annotation that the lab's manager treats as its own.
	KubeKeyAnnotation = "kkcluster.infrastructure.cluster.x-k8s.io/in-place-upgrade-version"

	// ManagerMetricsURL is where the manager serves its metrics, without authentication.
	ManagerMetricsURL = "http://127.0.0.1:9748/metrics"

	managerMetricsPort   = 9748
	managerHealthPort    = 9740
	managerTokenLifetime = 365 * 24 * time.Hour
)

// manager keeps the project's manager running, as a kubelet would.
type manager struct {
	dir        Dir
	management client.Client
	proxy      *managerProxy
	flags      []string
	healthURL  string

	mu sync.Mutex
	// extra are the flags of the last RestartManager.
	extra    []string
	current  *process.Process
	peakSeen int64
}

// installConfig installs one directory of the shipped manifests.
func (l *Lab) installConfig(ctx context.Context, dir string) error {
	return l.install(ctx, filepath.Join(l.inventory.ProjectSource, "config", dir, "*.yaml"), nil)
}

// installAPI is needed even without the manager, since every cluster comes with a policy.
func (l *Lab) installAPI(ctx context.Context) error { return l.installConfig(ctx, "crd/bases") }

func (l *Lab) startManager(ctx context.Context) error {
	if err := l.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ManagerNamespace}}); err != nil {
		return err
	}
	for _, dir := range []string{"rbac", "guard"} {
		if err := l.installConfig(ctx, dir); err != nil {
			return err
		}
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ManagerNamespace, Name: ManagerServiceAccount}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(managerTokenLifetime.Seconds()))}}
	if err := l.Client.SubResource("token").Create(ctx, account, token); err != nil {
		return errors.Wrapf(err, "requesting a token for %s", describe(account))
	}
	proxy, server, err := l.startManagerProxy()
	if err != nil {
		return err
	}
	if err := l.management.writeKubeconfig(l.Dir.state("manager.kubeconfig"), server, token.Status.Token); err != nil {
		return err
	}
	l.manager = &manager{management: l.Client, dir: l.Dir, proxy: proxy, flags: []string{
		"--health-addr=" + l.address(managerHealthPort), "--diagnostics-address=" + l.address(managerMetricsPort), "--insecure-diagnostics",
		"--allowed-sources=" + l.Mirror.URL, // The default lies outside the lab.
	}}
	if l.options.ManagerFlags != nil {
		l.manager.flags = append(l.manager.flags, l.options.ManagerFlags(l.Dir)...)
	}
	l.manager.healthURL = "http://" + l.address(managerHealthPort) + "/readyz"
	go func() { l.fail(l.manager.supervise()) }()
	return l.awaitHealthy(ctx, http.DefaultClient, l.manager.healthURL)
}

// managerCommand gives later flags the last word.
func managerCommand(dir Dir, flags ...string) *exec.Cmd {
	return exec.Command(dir.Binary("manager"), append([]string{
		"--kubeconfig=" + dir.state("manager.kubeconfig"),
		"--agent-image=" + artifacts.AgentImage,
		"--policy-namespace=" + ManagerNamespace, "--version-annotations=" + KubeKeyAnnotation,
		"--leader-elect", "--leader-elect-namespace=" + ManagerNamespace,
		// On a starved machine the API server can take longer to answer than the usual deadline allows.
		"--leader-elect-lease-duration=3m", "--leader-elect-renew-deadline=2m", "--leader-elect-retry-period=5s",
	}, flags...)...)
}

// StartAnotherManager runs a further manager under the same identity, with the log Dir.Log(name). The lab neither
// starts it again nor frees its Lease.
func (l *Lab) StartAnotherManager(name string, flags ...string) (*process.Process, error) {
	flags = append([]string{"--health-addr=0", "--diagnostics-address=0", "--allowed-sources=" + l.Mirror.URL}, flags...)
	return process.Start(managerCommand(l.Dir, flags...), l.Dir.Log(name))
}

// supervise starts the manager again whenever it is killed. Any other end is the manager's own fault, and a
// restart would hide it.
func (m *manager) supervise() error {
	for {
		m.mu.Lock()
		cmd := managerCommand(m.dir, slices.Concat(m.flags, m.extra)...)
		m.mu.Unlock()
		p, err := process.Start(cmd, m.dir.Log("manager"))
		if err != nil {
			return err
		}
		m.mu.Lock()
		m.current = p
		m.mu.Unlock()
		if err := os.WriteFile(m.dir.state("manager.pid"), []byte(strconv.Itoa(p.PID())), 0o600); err != nil {
			return errors.WithStack(err)
		}
		<-p.Exited()
		if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			return p.Err()
		}
		// Its holder is known to be dead, so the successor need not wait for the Lease to run out.
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: ManagerNamespace, Name: ManagerServiceAccount}}
		if err := m.management.Delete(context.Background(), lease); client.IgnoreNotFound(err) != nil {
			return errors.Wrap(err, "deleting the killed manager's Lease")
		}
	}
}

// KillManager kills the manager with SIGKILL and returns once it is dead. The lab starts it again at once.
func (l *Lab) KillManager() {
	l.ManagerPeakMemory()
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	l.manager.current.Kill()
}

// RestartManager replaces the manager by one with further flags, and returns its process ID once it is ready. Its
// peak memory starts over.
func (l *Lab) RestartManager(ctx context.Context, flags ...string) (pid int, _ error) {
	m := l.manager
	m.mu.Lock()
	m.extra, m.peakSeen = flags, 0
	m.current.Kill()
	m.mu.Unlock()
	err := l.awaitHealthy(ctx, http.DefaultClient, m.healthURL)
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current.PID(), err
}

// KillManager is Lab.KillManager for another process in the lab's sandbox.
func (d Dir) KillManager() error {
	text, err := os.ReadFile(d.state("manager.pid"))
	if err != nil {
		return errors.Wrap(err, "the lab runs no manager")
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return errors.Wrap(err, "the manager is just starting; try again")
	}
	return errors.Wrap(syscall.Kill(pid, syscall.SIGKILL), "killing the manager")
}

// ManagerPeakMemory returns the most resident memory, in bytes, that any run of the manager has held so far.
func (l *Lab) ManagerPeakMemory() int64 {
	m := l.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	// A process that has just ended has no figure any more, and then the last one stands.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.current.PID()))
	for line := range strings.Lines(string(status)) {
		var kib int64
		if _, err := fmt.Sscanf(line, "VmHWM: %d kB", &kib); err == nil {
			m.peakSeen = max(m.peakSeen, kib<<10)
		}
	}
	return m.peakSeen
}

// ManagerLog returns the path of the log of all the manager's runs.
func (l *Lab) ManagerLog() string { return l.Dir.Log("manager") }
