package pretend

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	kubeadmFlagsFile   = "/var/lib/kubelet/kubeadm-flags.env"
	extraFlagsFile     = "/etc/default/kubelet"
	unifiedCgroupsFile = "/sys/fs/cgroup/cgroup.controllers"

	sandboxImageFlag = " --pod-infra-container-image=registry.k8s.io/pause:3.10"
)

// These map some of the kubelet's flags and feature gates to the minor that first rejects them.
var (
	removedKubeletFlags = map[string]uint64{
		"--keep-terminated-pod-volumes": 31, "--cloud-config": 34, "--register-schedulable": 34, "--pod-infra-container-image": 35,
	}
	removedKubeletGates = map[string]uint64{"AppArmor": 33, "CPUManager": 33}
)

func kubeadmFlags(kubernetes string) []byte {
	flags := "--container-runtime-endpoint=unix:///run/containerd/containerd.sock"
	if v, _ := version.Parse(kubernetes); v.Minor() < 35 {
		flags += sandboxImageFlag
	}
	return []byte(`KUBELET_KUBEADM_ARGS="` + flags + "\"\n")
}

func (m *Machine) removeSandboxImageFlag(v version.Version) error {
	flags, err := m.ReadFile(kubeadmFlagsFile)
	if err != nil {
		return err
	}
	if !flagPattern.Match(flags) && v.String() == "v1.35.0" {
		return errors.Errorf("error reading kubelet env file: no flags found in file %q", kubeadmFlagsFile)
	}
	return m.WriteFile(kubeadmFlagsFile, regexp.MustCompile(` ?--pod-infra-container-image=[^\s"]*`).ReplaceAll(flags, nil))
}

// SetKubeletFlags writes them to /etc/default/kubelet, for the kubelet's next start.
func (m *Machine) SetKubeletFlags(flags string) error {
	return m.writeDurably(extraFlagsFile, []byte("KUBELET_EXTRA_ARGS="+flags+"\n"))
}

// ConfigureKubelet adds YAML to the kubelet's configuration, on the disk and as kubeadm will write it.
func (m *Machine) ConfigureKubelet(settings string) error {
	m.locked(func() { m.kubeletSettings = settings })
	return m.writeDurably(kubeletConfigFile, []byte(m.clusterKubeletConfig()))
}

func (m *Machine) clusterKubeletConfig() (config string) {
	m.locked(func() { config = kubeletConfig + m.kubeletSettings })
	return config
}

// UseCgroupV1 makes the machine a host without the unified hierarchy.
func (m *Machine) UseCgroupV1() error { return os.Remove(m.Path(unifiedCgroupsFile)) }

func (m *Machine) usesCgroupV1() bool {
	_, err := os.Stat(m.Path(unifiedCgroupsFile))
	return err != nil
}

var flagPattern = regexp.MustCompile(`--[^\s"]+`)

func (m *Machine) kubeletArgs() []string {
	args := []string{"--config=" + kubeletConfigFile}
	for _, file := range []string{kubeadmFlagsFile, extraFlagsFile} {
		content, _ := m.ReadFile(file) // Both are optional.
		args = append(args, flagPattern.FindAllString(string(content), -1)...)
	}
	return args
}

// validateKubelet stops at the first setting that a kubelet rejects, as the real one does, and in its words.
func (m *Machine) validateKubelet(v version.Version, args []string) error {
	var gates []string
	var configFile string
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		switch minor, removed := removedKubeletFlags[name]; {
		case removed && v.Minor() >= minor:
			return errors.Errorf("failed to parse kubelet flag: unknown flag: %s", name)
		case name == "--config":
			configFile = value
		case name == "--feature-gates":
			gates = append(gates, regexp.MustCompile(`[=,]`).Split(value, -1)...)
		}
	}
	if content, _ := m.ReadFile(configFile); strings.Contains(string(content), "featureGates") {
		var config struct{ FeatureGates map[string]bool }
		if err := yaml.Unmarshal(content, &config); err != nil {
			return errors.Wrap(err, "failed to load kubelet config file")
		}
		for gate := range config.FeatureGates {
			gates = append(gates, gate)
		}
	}
	for _, gate := range gates {
		if minor, removed := removedKubeletGates[gate]; removed && v.Minor() >= minor {
			return errors.Errorf("failed to set feature gates from initial flags-based config: unrecognized feature gate: %s", gate)
		}
	}
	if v.Minor() >= 35 && m.usesCgroupV1() && !slices.Contains(args, "--fail-cgroupv1=false") {
		return errors.New("kubelet is configured to not run on a host using cgroup v1")
	}
	return nil
}
