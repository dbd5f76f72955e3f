package pretend

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// dryRun is kubeadm with --dry-run. Like the real one it writes into temporary directories, and leaves them there.
func (m *Machine) dryRun(ctx context.Context, command host.Command) error {
	err := m.runDry(ctx, command)
	if err == nil {
		return nil
	}
	if command.Stderr != nil {
		fmt.Fprintln(command.Stderr, "error:", strings.ReplaceAll(err.Error(), m.options.Dir, ""))
	}
	return errors.New("exit status 1")
}

func (m *Machine) runDry(ctx context.Context, command host.Command) error {
	if err := m.checkExecutable(command.Path); err != nil {
		return err
	}
	name, v, err := m.identify(command.Path)
	if err != nil {
		return err
	}
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Bool("dry-run", false, "")
	config, patches, kubeconfig := flags.String("config", "", ""), flags.String("patches", "", ""), flags.String("kubeconfig", "", "")
	if err := flags.Parse(command.Args); err != nil {
		return err
	}
	if *config != "" && *patches != "" {
		return errors.New("can not mix '--config' with arguments [patches]")
	}

	switch call := name + " " + strings.Join(flags.Args(), " "); call {
	case "kubeadm init phase control-plane all":
		return m.dryRunInit(v, *config, command.Env, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
	case "kubeadm init phase etcd local":
		return m.dryRunInit(v, *config, command.Env, "etcd")
	case "kubeadm upgrade node phase kubelet-config":
		return m.dryRunKubeletConfig(ctx, v, *kubeconfig, *patches)
	default:
		return errors.Errorf("there is no simulated dry run of %q", call)
	}
}

func (m *Machine) dryRunInit(v version.Version, configFile string, env []string, components ...string) error {
	content, err := m.ReadFile(configFile)
	if err != nil {
		return err
	}
	config, err := parseClusterConfiguration(FindClusterConfiguration(string(content)))
	if err != nil {
		return err
	}
	if err := config.validate(v); err != nil {
		return err
	}
	for document := range strings.SplitSeq(string(content), "\n---\n") {
		var local struct{ Patches struct{ Directory string } }
		if err := yaml.Unmarshal([]byte(document), &local); err != nil {
			return err
		}
		if err := m.listPatches(local.Patches.Directory); err != nil {
			return err
		}
	}

	var dir string
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "KUBEADM_INIT_DRYRUN_DIR="); ok {
			dir = value
		}
	}
	// To an older kubeadm, the variable only replaces /etc/kubernetes.
	if dir == "" || v.Minor() < 32 {
		if dir, err = m.makeKubeadmTempDir(dir, "kubeadm-init-dryrun"); err != nil {
			return err
		}
	}
	for name, manifest := range m.manifests(config) {
		if !slices.Contains(components, name) {
			continue
		}
		if err := m.WriteFile(path.Join(dir, name+".yaml"), manifest); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) dryRunKubeletConfig(ctx context.Context, v version.Version, kubeconfig, patches string) error {
	if _, err := m.ReadFile(kubeconfig); err != nil {
		return err
	}
	config, err := m.clusterConfiguration(ctx)
	if err != nil {
		return err
	}
	config.FeatureGates = nil // This phase does not check them.
	if err := config.validate(v); err != nil {
		return err
	}
	dir, err := m.makeKubeadmTempDir("", "kubeadm-upgrade-dryrun")
	if err != nil {
		return err
	}
	if _, err := m.makeKubeadmTempDir("", "kubeadm-kubelet-config"); err != nil {
		return err
	}
	if err := m.listPatches(patches); err != nil {
		return err
	}
	return m.WriteFile(dir+"/config.yaml", []byte(m.clusterKubeletConfig()))
}

func (m *Machine) listPatches(dir string) error {
	if dir == "" {
		return nil
	}
	_, err := os.ReadDir(m.Path(dir))
	return errors.Wrap(err, "could not list patch files")
}

func (m *Machine) makeKubeadmTempDir(parent, prefix string) (string, error) {
	if parent == "" {
		parent = "/etc/kubernetes"
	}
	parent += "/tmp"
	if err := os.MkdirAll(m.Path(parent), 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(m.Path(parent), prefix)
	return path.Join(parent, path.Base(dir)), err
}
