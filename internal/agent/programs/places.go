package programs

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Installation is where a node has a program, or is to have it.
type Installation struct {
	host host.Host
	name job.ProgramName

	// Main is the path of the program's Main, behind any symbolic links. There may be no such file yet.
	Main string
	// dir is where the program is looked for, and containerd is set for containerd itself.
	dir        string
	containerd *Containerd
}

// Find locates a program as its users on the node do.
func Find(ctx context.Context, n node.Node, name job.ProgramName) (_ Installation, err error) {
	in := Installation{host: n.Host, name: name}
	var file string
	switch name {
	case job.Containerd:
		if in.containerd, err = FindContainerd(ctx, n.Host); err == nil {
			file = in.containerd.Program
		}
	case job.Runc:
		file, err = findRunc(ctx, n.Host)
	case job.Crictl:
		file, err = findCrictl(ctx, n)
	case job.CNIPlugins:
		file, err = findBridge(ctx, n.Host)
	}
	if err != nil {
		return in, err
	}
	in.dir = path.Dir(file)
	in.Main, err = in.resolve(file)
	return in, err
}

func findRunc(ctx context.Context, h host.Host) (string, error) {
	containerd, err := FindContainerd(ctx, h)
	if err != nil {
		return "", err
	}
	settings, err := containerd.Settings(ctx, containerd.Program)
	if err != nil {
		return "", err
	}
	if path.IsAbs(settings.Runtime) && strings.HasPrefix(path.Base(settings.Runtime), string(job.Runc)) {
		return settings.Runtime, nil
	}
	// A wrapper such as NVIDIA's calls this one too.
	if file := containerd.lookPath(string(job.Runc)); file != "" {
		return file, nil
	}
	return "", failure.Errorf(job.UnsupportedHost, "containerd has no runc in its configuration or on its PATH, so there is none to replace")
}

func findCrictl(ctx context.Context, n node.Node) (string, error) {
	if file, err := n.Host.LookPath(string(job.Crictl)); err == nil {
		return file, nil
	}
	installed, err := n.Binaries(ctx)
	return path.Join(path.Dir(installed[node.Kubeadm]), string(job.Crictl)), err
}

func findBridge(ctx context.Context, h host.Host) (string, error) {
	containerd, err := FindContainerd(ctx, h)
	if err != nil {
		return "", err
	}
	settings, err := containerd.Settings(ctx, containerd.Program)
	if err != nil {
		return "", err
	}
	for _, dir := range settings.CNIDirs {
		file := path.Join(dir, Main(job.CNIPlugins))
		if found, err := host.Exists(h, file); found || err != nil {
			return file, err
		}
	}
	return path.Join(settings.CNIDirs[0], Main(job.CNIPlugins)), nil
}

// resolve refuses a link to another program, such as one binary that goes by many names.
func (in Installation) resolve(file string) (string, error) {
	resolved, err := in.host.Resolve(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return file, nil
	case err == nil && !strings.HasPrefix(path.Base(resolved), path.Base(file)):
		return "", failure.Errorf(job.UnsupportedHost, "%s is a link to %s, which the agent will not overwrite", file, resolved)
	}
	return resolved, err
}

// Destinations returns where one file of a release goes, which may be nowhere.
func (in Installation) Destinations(file string) (destinations []string, _ error) {
	if file == Main(in.name) {
		return []string{in.Main}, nil
	}
	if in.name == job.Crictl {
		return nil, nil
	}
	// Versions of containerd differ in whether they look for a shim beside themselves first, or on the PATH.
	candidates := []string{path.Join(in.dir, file)}
	if in.containerd != nil {
		beside := path.Join(path.Dir(in.Main), file)
		candidates = []string{beside, cmp.Or(in.containerd.lookPath(file), beside)}
	}
	for _, candidate := range candidates {
		if found, err := host.Exists(in.host, candidate); err != nil {
			return nil, err
		} else if !found {
			continue
		}
		resolved, err := in.resolve(candidate)
		if err != nil {
			return nil, err
		}
		destinations = append(destinations, resolved)
	}
	// A node that does without ctr or containerd-stress goes on so.
	if len(destinations) == 0 && (in.containerd == nil || strings.HasPrefix(file, "containerd-shim")) {
		return candidates[:1], nil
	}
	return slices.Compact(destinations), nil
}
