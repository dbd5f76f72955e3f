package pretend

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

const (
	unitDir  = "/etc/systemd/system/"
	wantsDir = unitDir + "multi-user.target.wants/"

	startLimit   = 10
	restartDelay = 2 * time.Second
)

// unit is an active service that runs the agent.
type unit struct {
	stop    context.CancelFunc
	stopped chan struct{}
	process *process
}

func (m *Machine) systemctl(args []string, out io.Writer) error {
	if slices.Equal(args, []string{"reboot"}) {
		return m.shutDown()
	}
	if len(args) < 2 {
		return errors.New("a simulated systemctl needs a verb and a unit")
	}
	name := strings.TrimSuffix(args[len(args)-1], ".service") + ".service"
	switch verb := args[0]; {
	case name == containerdUnit:
		return m.containerdSystemctl(verb, out)
	case verb == "show":
		if name == "kubelet.service" {
			if err := m.settle(); err != nil {
				return err
			}
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		switch {
		case name == "kubelet.service":
			fmt.Fprintf(out, "NRestarts=%d\n", m.kubelet.crashes)
			fmt.Fprintf(out, "Environment=KUBELET_CONFIG_ARGS=--config=%s\nEnvironmentFiles=%s (ignore_errors=yes)\nEnvironmentFiles=%s (ignore_errors=yes)\n",
				kubeletConfigFile, kubeadmFlagsFile, extraFlagsFile)
			fmt.Fprintf(out, "MainPID=%d\nExecStart={ path=%s ; argv[]=%[2]s $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS ; ignore_errors=no }\nLoadState=loaded\nActiveState=%s\n",
				m.kubelet.pid, m.binary("kubelet"), map[bool]string{false: "active", true: "inactive"}[m.kubelet.stopped])
		case m.units[name] != nil, args[len(args)-1] == m.system.scope:
			fmt.Fprint(out, "LoadState=loaded\nActiveState=active\n")
		default:
			fmt.Fprint(out, "MainPID=0\nLoadState=not-found\nActiveState=inactive\n")
		}
		return nil
	case verb == "restart" && name == "kubelet.service":
		return m.restartKubelet()
	case verb == "stop" && name == "kubelet.service":
		m.stopKubelet()
		return nil
	case verb == "stop":
		m.stopUnits(func(unit string) bool { return unit == name })
		return nil
	case verb == "enable":
		if err := os.Symlink("../"+name, m.Path(wantsDir+name)); !os.IsExist(err) {
			return err
		}
		return nil
	}
	return errors.Errorf("a simulated systemctl cannot %s", strings.Join(args, " "))
}

func (m *Machine) systemdRun(args []string) error {
	end := slices.Index(args, "--")
	named := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--unit=") })
	if named < 0 || end < 0 || end == len(args)-1 {
		return errors.New("a simulated systemd-run needs --unit=NAME -- COMMAND")
	}
	return m.startUnit(strings.TrimPrefix(args[named], "--unit="), args[end+1:], slices.Contains(args, "--property=Restart=on-failure"))
}

// startUnit runs the agent for as long as the machine is on, whatever becomes of the caller.
func (m *Machine) startUnit(name string, argv []string, restart bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.units[name] != nil {
		return errors.Errorf("Unit %s already exists", name)
	}
	ctx, stop := context.WithCancel(m.power)
	u := &unit{stop: stop, stopped: make(chan struct{})}
	if m.spawn(func() {
		m.supervise(ctx, u, argv, restart)
		m.locked(func() { delete(m.units, name) })
		stop()
		close(u.stopped)
	}) {
		m.units[name] = u
		return nil
	}
	stop()
	return errors.New("the machine is shutting down")
}

func (m *Machine) supervise(ctx context.Context, u *unit, argv []string, restart bool) {
	for range startLimit {
		p := m.newProcess(ctx, argv[0])
		p.inUnit = true
		m.locked(func() { u.process = p })
		succeeded := m.checkExecutable(argv[0]) == nil && p.main(argv[1:], agent.Streams{Out: io.Discard, Err: io.Discard}) == 0
		if succeeded || !restart || disk.Sleep(ctx, restartDelay/m.options.Speed) != nil {
			return
		}
	}
}

// Busy reports whether a unit runs the agent.
func (m *Machine) Busy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.units) > 0
}

// KillAgent kills the agent that runs a job, and its kubeadm. systemd starts it again.
func (m *Machine) KillAgent() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, u := range m.units {
		if u.process != nil {
			u.process.kill()
		}
	}
}

// StopAgent is like KillAgent, but systemd does not start it again.
func (m *Machine) StopAgent() { m.stopUnits(func(string) bool { return true }) }

func (m *Machine) stopUnits(chosen func(name string) bool) {
	var stopping []*unit
	m.locked(func() {
		for name, u := range m.units {
			if chosen(name) {
				u.stop()
				stopping = append(stopping, u)
			}
		}
	})
	for _, u := range stopping {
		<-u.stopped
	}
}

var execStartPattern = regexp.MustCompile(`(?m)^ExecStart=(.+)$`)

// Reboot ends every connection and unit, forgets what the agent had in /run, and starts the kubelet and the units that are enabled.
func (m *Machine) Reboot() error {
	m.DropConnections()
	m.StopAgent()
	if err := cmp.Or(os.RemoveAll(m.Path(wire.RunDir)), m.bootKernel()); err != nil {
		return err
	}
	m.locked(func() { m.kubelet.pods, m.kubelet.lag = nil, 0 })
	_ = m.restartContainerd() // A machine boots without it too.
	if err := m.restartKubelet(); err != nil {
		return err
	}
	enabled, err := os.ReadDir(m.Path(wantsDir))
	if err != nil {
		return err
	}
	for _, entry := range enabled {
		content, err := m.ReadFile(wantsDir + entry.Name())
		if match := execStartPattern.FindSubmatch(content); err == nil && match != nil {
			if err := m.startUnit(entry.Name(), strings.Fields(string(match[1])), true); err != nil {
				return err
			}
		}
	}
	return nil
}
