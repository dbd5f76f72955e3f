package programs

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// ContainerdUnit is containerd's systemd service.
const ContainerdUnit = "containerd.service"

const defaultCNIDir = "/opt/cni/bin"

// Containerd is the node's service.
type Containerd struct {
	host host.Host

	// Program is what the service starts.
	Program string
	// configArgs name its configuration, unless that is the default.
	configArgs []string
	// searched is the PATH on which it finds shims and runc.
	searched []string
}

// FindContainerd fails unless systemd has the service.
func FindContainerd(ctx context.Context, h host.Host) (*Containerd, error) {
	service, err := systemd.Show(ctx, h, ContainerdUnit)
	switch {
	case err != nil:
		return nil, err
	case !service.Exists:
		return nil, failure.Errorf(job.UnsupportedHost, "the host has no %s", ContainerdUnit)
	case path.Base(service.Program) != string(job.Containerd):
		return nil, failure.Errorf(job.UnsupportedHost, "%s starts %s rather than a containerd binary", ContainerdUnit, service.Program)
	}
	args, err := systemd.Arguments(ctx, h, ContainerdUnit)
	if err != nil {
		return nil, err
	}
	c := &Containerd{host: h, Program: service.Program, searched: []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"}}
	for i, arg := range args {
		flag, file, joined := strings.Cut(arg.Text, "=")
		if !joined && i+1 < len(args) {
			file = args[i+1].Text
		}
		if slices.Contains([]string{"--config", "-config", "-c", "--c"}, flag) {
			c.configArgs = []string{"--config", file}
		}
	}
	environment, _ := host.ReadFile(h, fmt.Sprintf("/proc/%d/environ", service.PID)) // Without a process, systemd's default holds.
	for variable := range strings.SplitSeq(string(environment), "\x00") {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			c.searched = strings.Split(dirs, ":")
		}
	}
	return c, nil
}

// lookPath returns "" if containerd would not find the program on its PATH.
func (c *Containerd) lookPath(name string) string {
	for _, dir := range c.searched {
		if found, _ := host.Exists(c.host, path.Join(dir, name)); found && path.IsAbs(dir) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// Settings are what one containerd makes of the node's configuration, with its own defaults.
type Settings struct {
	SandboxImage string
	CNIDirs      []string

	// Runtime is the program that runs containers by default, and "" for the runc on the PATH.
	Runtime       string
	SystemdCgroup bool
}

// criSettings are in one plugin up to containerd 1.7, and in two from 2.0 on.
type criSettings struct {
	SandboxImage string `toml:"sandbox_image"`
	PinnedImages struct {
		Sandbox string
	} `toml:"pinned_images"`
	CNI struct {
		BinDir  string   `toml:"bin_dir"`
		BinDirs []string `toml:"bin_dirs"`
	}
	Containerd struct {
		Default  string `toml:"default_runtime_name"`
		Runtimes map[string]struct {
			Options struct {
				BinaryName    string
				SystemdCgroup bool
			}
		}
	}
}

// Settings has a containerd binary read the node's configuration, with its imports. That starts and writes nothing.
func (c *Containerd) Settings(ctx context.Context, binary string) (Settings, error) {
	out, err := host.Output(ctx, c.host, binary, slices.Concat(c.configArgs, []string{"config", "dump"})...)
	if err != nil {
		return Settings{}, err
	}
	return parseSettings(out)
}

func parseSettings(dump string) (Settings, error) {
	var config struct {
		Plugins struct {
			Old     criSettings  `toml:"io.containerd.grpc.v1.cri"`
			Runtime *criSettings `toml:"io.containerd.cri.v1.runtime"`
			Images  criSettings  `toml:"io.containerd.cri.v1.images"`
		}
	}
	if err := toml.Unmarshal([]byte(dump), &config); err != nil {
		return Settings{}, errors.Wrap(err, "failed to read what \"containerd config dump\" printed")
	}
	cri := cmp.Or(config.Plugins.Runtime, &config.Plugins.Old)
	options := cri.Containerd.Runtimes[cri.Containerd.Default].Options
	settings := Settings{
		SandboxImage: cmp.Or(config.Plugins.Images.PinnedImages.Sandbox, cri.SandboxImage),
		CNIDirs:      cri.CNI.BinDirs, Runtime: options.BinaryName, SystemdCgroup: options.SystemdCgroup,
	}
	if cri.CNI.BinDir != "" || len(settings.CNIDirs) == 0 {
		settings.CNIDirs = []string{cmp.Or(cri.CNI.BinDir, defaultCNIDir)}
	}
	return settings, nil
}
