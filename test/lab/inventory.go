package lab

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
)

const (
	projectModule = "github.com/cluster-api-inplace/cluster-api-inplace"

	managementVersion = NewVersion
)

// inventory is what was prepared outside the sandbox, where there is a network, for use inside it.
// The programs themselves are at Dir.Binary.
type inventory struct {
	ProjectSource string
	CAPISource    string

	// Nodes and Cgroup are set for real nodes only.
	Nodes  *artifacts.Nodes
	Cgroup cgroup.Group
}

func (i *inventory) load(dir Dir) error {
	data, err := os.ReadFile(dir.state("inventory.json"))
	if err != nil {
		return errors.WithStack(err)
	}
	return errors.Wrapf(json.Unmarshal(data, i), "reading the inventory of the lab in %s", dir)
}

func (i *inventory) save(dir Dir) error {
	data, err := json.Marshal(i)
	if err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(os.WriteFile(dir.state("inventory.json"), data, 0o600))
}

// prepare fetches and builds everything that the lab will run.
func prepare(ctx context.Context, opts Options) (*inventory, error) {
	cache, err := artifacts.UserCache(opts.log())
	if err != nil {
		return nil, err
	}
	i := &inventory{}
	if i.ProjectSource, err = projectSource(ctx); err != nil {
		return nil, err
	}
	if !opts.Simulated {
		versions := opts.Versions
		if len(versions) == 0 {
			versions = []string{OldVersion, NewVersion}
		}
		if i.Nodes, err = cache.Nodes(ctx, versions); err != nil {
			return nil, err
		}
		if err := cache.AddWebImage(ctx, i.Nodes); err != nil {
			return nil, err
		}
	}
	if err := fetchManagement(ctx, cache, opts.Dir); err != nil {
		return nil, err
	}
	if i.CAPISource, err = buildCAPI(ctx, cache, i.ProjectSource, opts); err != nil {
		return nil, err
	}
	for _, p := range programs(opts) {
		if err := cache.Build(ctx, i.ProjectSource, p.pkg, opts.Dir.Binary(p.name)); err != nil {
			return nil, err
		}
	}
	if !opts.Simulated {
		manager := opts.Dir.Binary("manager")
		if opts.WithoutManager {
			manager = ""
		}
		if err := i.Nodes.AddAgentImage(opts.Dir.state("agent-image"), opts.Dir.Binary("inplace-agent"), manager); err != nil {
			return nil, err
		}
	}
	if !opts.Simulated && opts.VirtualIP {
		if err := i.Nodes.AddVirtualIPImage(opts.Dir.state("virtual-ip-image"), opts.Dir.Binary("virtual-ip")); err != nil {
			return nil, err
		}
	}
	return i, nil
}

// buildCAPI builds Cluster API's managers, and returns where their source is.
func buildCAPI(ctx context.Context, cache *artifacts.Cache, project string, opts Options) (string, error) {
	if !opts.OlderClusterAPI {
		for _, c := range capiComponents {
			if err := cache.Build(ctx, project, artifacts.ClusterAPIModule+"/"+c.dir, opts.Dir.Binary(string(c.name))); err != nil {
				return "", err
			}
		}
		return artifacts.ModuleDir(ctx, project, artifacts.ClusterAPIModule)
	}
	for _, c := range capiComponents {
		path, err := cache.ClusterAPI(ctx, OlderClusterAPI, string(c.name), c.source(opts))
		if err != nil {
			return "", err
		}
		if err := os.Symlink(path, opts.Dir.Binary(string(c.name))); err != nil {
			return "", errors.WithStack(err)
		}
	}
	return artifacts.ClusterAPISource(ctx, OlderClusterAPI)
}

// projectSource finds the checkout from the working directory or, failing that, from where bin/lab is.
func projectSource(ctx context.Context) (string, error) {
	if root, err := artifacts.ModuleDir(ctx, ".", projectModule); err == nil && root != "" {
		return root, nil
	}
	self, err := os.Executable()
	if err != nil {
		return "", errors.WithStack(err)
	}
	root, err := artifacts.ModuleDir(ctx, filepath.Dir(self), projectModule)
	return root, errors.Wrap(err, "finding the project's source; run the lab from its checkout, with Go on the PATH")
}

func fetchManagement(ctx context.Context, cache *artifacts.Cache, dir Dir) error {
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kubectl"} {
		path, err := cache.Kubernetes(ctx, managementVersion, name)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, dir.Binary(name)); err != nil {
			return errors.WithStack(err)
		}
	}
	etcd, err := cache.Etcd(ctx, EtcdVersion)
	if err != nil {
		return err
	}
	return errors.WithStack(os.Symlink(etcd, dir.Binary("etcd")))
}

type program struct{ name, pkg string }

func programs(opts Options) []program {
	var all []program
	if !opts.WithoutManager {
		all = append(all, program{"manager", "."})
	}
	all = append(all, program{"inplace-agent", "./cmd/inplace-agent"})
	if opts.Plugin {
		all = append(all, program{pluginName, "./cmd/" + pluginName})
	}
	if opts.Clusterctl {
		all = append(all, program{"clusterctl", artifacts.ClusterAPIModule + "/cmd/clusterctl"})
	}
	if !opts.Simulated {
		all = append(all, program{"node-init", "./test/lab/cmd/node-init"})
		if opts.VirtualIP {
			all = append(all, program{"virtual-ip", "./test/lab/cmd/virtual-ip"})
		}
	}
	return all
}
