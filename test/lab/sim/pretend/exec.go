package pretend

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

const consoleAgent = wire.StateDir + "/inplace-agent"

// Exec runs a command as root and returns its exit code. A nil stream is empty or discarded.
//
// The machine has cat FILE, tee FILE, ls DIR, mkdir DIR, rm PATH and hostname, besides inplace-agent, systemctl,
// kubeadm, kubelet and kubectl. It has no shell.
func (m *Machine) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	streams := agent.Streams{In: stdin, Out: stdout, Err: stderr}
	if stdin == nil {
		streams.In = strings.NewReader("")
	}
	if stdout == nil {
		streams.Out = io.Discard
	}
	if stderr == nil {
		streams.Err = io.Discard
	}
	if len(argv) == 0 {
		return 0
	}
	return m.exec(ctx, argv, streams)
}

func (m *Machine) exec(ctx context.Context, argv []string, streams agent.Streams) int {
	program, args := argv[0], argv[1:]
	var err error
	switch {
	case program == "inplace-agent" || program == consoleAgent:
		var target string
		if target, err = os.Readlink(m.Path(consoleAgent)); err == nil {
			return m.exec(ctx, append([]string{path.Join(wire.StateDir, target)}, args...), streams)
		}
	case path.Dir(program) == wire.AgentsDir:
		// Whatever was delivered stands for the agent that this package is built with.
		if err = m.checkExecutable(program); err == nil {
			return m.newProcess(ctx, program).main(args, streams)
		}
	case program == "systemctl":
		err = m.systemctl(args, streams.Out)
	case program == "journalctl" && slices.Contains(args, "_SYSTEMD_UNIT="+containerdUnit):
		m.locked(func() { _, err = fmt.Fprintln(streams.Out, m.containerd.lastWords) })
	case program == "journalctl":
		m.locked(func() { _, err = fmt.Fprintln(streams.Out, m.kubelet.lastWords) })
	case program == "systemd-run":
		err = m.systemdRun(args)
	case program == string(Deb) || program == string(RPM):
		err = m.queryPackages(PackageTool(program), args, streams.Out)
	case program == "hostname":
		_, err = fmt.Fprintln(streams.Out, m.options.Name)
	case fileTools[program] != nil && len(args) > 0:
		err = fileTools[program](m, args[len(args)-1], streams)
	default:
		err = m.runBinary(ctx, program, args, streams.Out)
	}
	if err != nil {
		fmt.Fprintln(streams.Err, "error:", strings.ReplaceAll(err.Error(), m.options.Dir, ""))
		return 1
	}
	return 0
}

// fileTools act on their last argument, and ignore options.
var fileTools = map[string]func(m *Machine, name string, streams agent.Streams) error{
	"cat": func(m *Machine, name string, streams agent.Streams) error {
		content, err := m.ReadFile(name)
		if err == nil {
			_, err = streams.Out.Write(content)
		}
		return err
	},
	"tee": func(m *Machine, name string, streams agent.Streams) error {
		content, err := io.ReadAll(io.TeeReader(streams.In, streams.Out))
		if err != nil {
			return err
		}
		return m.WriteFile(name, content)
	},
	"ls": func(m *Machine, name string, streams agent.Streams) error {
		entries, err := os.ReadDir(m.Path(name))
		for _, entry := range entries {
			fmt.Fprintln(streams.Out, entry.Name())
		}
		return err
	},
	"mkdir": func(m *Machine, name string, _ agent.Streams) error { return os.MkdirAll(m.Path(name), 0o755) },
	"rm":    func(m *Machine, name string, _ agent.Streams) error { return os.RemoveAll(m.Path(name)) },
}

func (m *Machine) checkExecutable(file string) error {
	info, err := os.Stat(m.Path(file))
	if err == nil && info.Mode()&0o100 == 0 {
		return errors.Errorf("%s: permission denied", file)
	}
	return err
}

func (m *Machine) runBinary(ctx context.Context, program string, args []string, out io.Writer) error {
	if !path.IsAbs(program) {
		file, err := m.lookPath(program)
		if err != nil {
			return errors.Errorf("%s: a simulated node has only cat, tee, ls, mkdir, rm, hostname, inplace-agent, systemctl, kubeadm, kubelet and kubectl", program)
		}
		program = file
	}
	if err := m.checkExecutable(program); err != nil {
		return err
	}
	if name, version := m.identifyProgram(program); name != "" {
		return m.runProgram(name, version, args, out)
	}
	switch name, v, err := m.identify(program); {
	case err != nil:
		return err
	case name == "kubeadm":
		return m.runKubeadm(ctx, v, args, out)
	case name == "kubelet" && len(args) == 1 && args[0] == "--version":
		fmt.Fprintln(out, "Kubernetes", v)
	case name == "kubelet" && slices.Contains(args, "--tls-min-version=OnlyChecking"):
		return errors.Errorf(`"command failed" err=%q`, cmp.Or(m.validateKubelet(v, args), errors.New(`unknown tls version "OnlyChecking"`)))
	case name == "kubectl" && len(args) > 0 && args[0] == "version":
		fmt.Fprintf(out, "{\"clientVersion\": {\"gitVersion\": %q}}\n", v)
	default:
		return errors.Errorf("a simulated %s only tells its version", name)
	}
	return nil
}
