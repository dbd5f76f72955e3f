package node

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// KubeletUnit is the kubelet's systemd service.
const KubeletUnit = "kubelet.service"

// The kubelet's defaults.
const (
	defaultRuntimeEndpoint = "unix:///run/containerd/containerd.sock"
	defaultPort            = 10250
	defaultHealthzPort     = 10248
)

// kubelet is the running kubelet process.
type kubelet struct {
	pid int

	runtimeEndpoint string
	// address serves its API, and healthzAddress its health. The latter is empty if it is switched off.
	address, healthzAddress string
}

// executable is the process's own binary, even after the file that it was started from has been replaced.
func (k kubelet) executable() string { return fmt.Sprintf("/proc/%d/exe", k.pid) }

func (n Node) kubelet(ctx context.Context) (kubelet, error) {
	service, err := systemd.Show(ctx, n.Host, KubeletUnit)
	if err != nil {
		return kubelet{}, err
	}
	if service.PID == 0 {
		return kubelet{}, failure.Errorf(job.Unhealthy, "the kubelet is not running: see journalctl -u kubelet")
	}
	commandLine, err := host.ReadFile(n.Host, fmt.Sprintf("/proc/%d/cmdline", service.PID))
	if err != nil {
		return kubelet{}, errors.Wrap(err, "failed to read the kubelet's arguments")
	}
	return n.kubeletWith(service.PID, strings.Split(string(commandLine), "\x00"))
}

func (n Node) kubeletWith(pid int, flags flags) (kubelet, error) {
	// A flag overrides the file. Of the ports, only the one for health can be switched off by a 0.
	config := struct {
		ContainerRuntimeEndpoint    string
		Address, HealthzBindAddress string
		Port, HealthzPort           int
	}{HealthzPort: defaultHealthzPort}
	if file := flags.get("config"); file != "" {
		if err := n.ReadYAML(file, &config); err != nil {
			return kubelet{}, err
		}
	}

	k := kubelet{pid: pid}
	k.runtimeEndpoint = cmp.Or(flags.get("container-runtime-endpoint"), config.ContainerRuntimeEndpoint, defaultRuntimeEndpoint)
	k.address = localAddress(cmp.Or(flags.get("address"), config.Address), cmp.Or(flags.get("port"), strconv.Itoa(cmp.Or(config.Port, defaultPort))))
	if port := cmp.Or(flags.get("healthz-port"), strconv.Itoa(config.HealthzPort)); port != "0" {
		k.healthzAddress = localAddress(cmp.Or(flags.get("healthz-bind-address"), config.HealthzBindAddress), port)
	}
	return k, nil
}

// Runtime connects to the container runtime that the kubelet uses, or would use if it ran.
func (n Node) Runtime(ctx context.Context) (runtime host.Runtime, endpoint string, err error) {
	kubelet, err := n.kubelet(ctx)
	if err != nil {
		if args, unknown := systemd.Arguments(ctx, n.Host, KubeletUnit); unknown == nil {
			var configured flags
			for _, arg := range args {
				configured = append(configured, arg.Text)
			}
			kubelet, err = n.kubeletWith(0, configured)
		}
	}
	if err != nil {
		return nil, "", err
	}
	runtime, err = n.Host.Runtime(kubelet.runtimeEndpoint)
	return runtime, kubelet.runtimeEndpoint, err
}

// flags is a command line.
type flags []string

// get returns the last value of a flag, given as --name=value or as --name value.
func (f flags) get(name string) (value string) {
	for i, arg := range f {
		if rest, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			value = rest
		} else if arg == "--"+name && i+1 < len(f) {
			value = f[i+1]
		}
	}
	return value
}

// localAddress is where the node itself reaches a server that is bound to ip.
func localAddress(ip, port string) string {
	if ip == "" || net.ParseIP(ip).IsUnspecified() {
		ip = "127.0.0.1"
	}
	return net.JoinHostPort(ip, port)
}

// RunningKubelet returns the version of the kubelet's process, which may not be that of its file.
func (n Node) RunningKubelet(ctx context.Context) (version.Version, error) {
	kubelet, err := n.kubelet(ctx)
	if err != nil {
		return version.Version{}, err
	}
	return n.Version(ctx, Kubelet, kubelet.executable())
}
