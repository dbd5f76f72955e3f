package render

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
)

// A dry run makes two directories in node.KubeadmTempDir, whatever its environment says. That for a backup stays empty.
const (
	outputPrefix = "kubeadm-upgrade-dryrun"
	backupPrefix = "kubeadm-kubelet-config"
)

var runtimeEndpointFlag = regexp.MustCompile(`--container-runtime-endpoint=([^\s"]+)`)

// KubeletConfig returns /var/lib/kubelet/config.yaml as it would be rewritten.
func (k Kubeadm) KubeletConfig(ctx context.Context) (_ []byte, err error) {
	memory := cmp.Or(k.Memory, &Memory{})
	if memory.kubeletConfig == nil {
		memory.kubeletConfig, err = k.renderKubeletConfig(ctx)
	}
	return memory.kubeletConfig, err
}

func (k Kubeadm) renderKubeletConfig(ctx context.Context) (_ []byte, err error) {
	// kubeadm would look anything but an exact version up on the internet.
	if _, err := k.ClusterVersion(ctx); err != nil {
		return nil, err
	}
	h := k.Node.Host
	hadTempDir, err := host.Exists(h, node.KubeadmTempDir)
	if err != nil {
		return nil, err
	}
	before, err := host.List(h, node.KubeadmTempDir)
	if err != nil {
		return nil, err
	}

	flags := []string{"--kubeconfig=" + k.Node.Kubeconfig()}
	if k.PatchesDirectory != "" {
		flags = append(flags, "--patches="+k.PatchesDirectory)
	}
	runErr := k.dryRun(ctx, "upgrade node phase kubelet-config", flags)
	made, err := host.List(h, node.KubeadmTempDir)
	made = slices.DeleteFunc(made, func(entry fs.FileInfo) bool {
		return slices.ContainsFunc(before, func(old fs.FileInfo) bool { return old.Name() == entry.Name() })
	})
	defer func() { err = cmp.Or(err, k.removeLeftovers(made, hadTempDir)) }()
	if err := cmp.Or(runErr, err); err != nil {
		return nil, err
	}

	for _, entry := range made {
		if strings.HasPrefix(entry.Name(), outputPrefix) {
			return k.readKubeletConfig(path.Join(node.KubeadmTempDir, entry.Name()))
		}
	}
	return nil, errors.Errorf("a dry run of %s wrote no kubelet configuration below %s", k.Program, node.KubeadmTempDir)
}

// readKubeletConfig corrects a dry run that uses an instance configuration: it makes one up, and ignores the node's.
func (k Kubeadm) readKubeletConfig(dir string) ([]byte, error) {
	file := path.Join(dir, path.Base(node.KubeletConfigFile))
	usesInstance, err := host.Exists(k.Node.Host, path.Join(dir, path.Base(node.InstanceConfigFile)))
	if err != nil {
		return nil, err
	}
	if !usesInstance {
		return host.ReadFile(k.Node.Host, file)
	}
	config := object{}
	if err := k.Node.ReadYAML(file, &config); err != nil {
		return nil, err
	}
	instance, err := k.instanceConfiguration()
	if err != nil {
		return nil, err
	}
	merge(config, instance)
	return yaml.Marshal(config)
}

// instanceConfiguration returns the node's, or else the one that an upgrade would make from the kubelet's flags.
func (k Kubeadm) instanceConfiguration() (object, error) {
	var instance object
	if err := k.Node.ReadYAML(node.InstanceConfigFile, &instance); !errors.Is(err, fs.ErrNotExist) {
		return instance, err
	}
	flags, err := host.ReadFile(k.Node.Host, node.KubeadmFlagsFile)
	if err != nil {
		return nil, errors.Wrap(err, "kubeadm needs the kubelet's flags, to find the container runtime")
	}
	var endpoint string
	for _, match := range runtimeEndpointFlag.FindAllSubmatch(flags, -1) {
		endpoint = string(match[1])
	}
	return object{"containerRuntimeEndpoint": endpoint}, nil
}

func merge(into, patch object) {
	for key, value := range patch {
		from, _ := value.(object)
		if to, ok := into[key].(object); ok && from != nil {
			merge(to, from)
		} else {
			into[key] = value
		}
	}
}

// removeLeftovers spares a backup with something in it, which would be that of somebody's real upgrade.
func (k Kubeadm) removeLeftovers(made []fs.FileInfo, keepTempDir bool) error {
	for _, entry := range made {
		var err error
		switch dir := path.Join(node.KubeadmTempDir, entry.Name()); {
		case strings.HasPrefix(entry.Name(), outputPrefix):
			err = k.Node.Host.RemoveAll(dir)
		case strings.HasPrefix(entry.Name(), backupPrefix):
			err = k.removeIfEmpty(dir)
		}
		if err != nil {
			return err
		}
	}
	if keepTempDir {
		return nil
	}
	return k.removeIfEmpty(node.KubeadmTempDir)
}

func (k Kubeadm) removeIfEmpty(dir string) error {
	if content, err := host.List(k.Node.Host, dir); len(content) > 0 || err != nil {
		return err
	}
	return k.Node.Host.RemoveAll(dir)
}
