package pretend

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

type kubeadmState struct {
	calls, upgrades []string
	gate            *Gate
	fault           KubeadmFault
	faultsLeft      int
}

// kubeadm is one run of it.
type kubeadm struct {
	machine *Machine
	version version.Version
	out     io.Writer

	configFile, patches string
	skippedPhases       []string
}

func (m *Machine) runKubeadm(ctx context.Context, v version.Version, args []string, out io.Writer) error {
	if len(args) > 0 && args[0] == "version" {
		_, err := fmt.Fprintln(out, v)
		return err
	}
	call := strings.Join(args, " ")
	m.locked(func() { m.kubeadm.calls = append(m.kubeadm.calls, call) })

	k := kubeadm{machine: m, version: v, out: out}
	words, err := k.parse(args)
	if err != nil {
		return err
	}
	var target string
	if last := len(words) - 1; last > 0 && strings.HasPrefix(words[last], "v1.") {
		words, target = words[:last], words[last]
	}

	switch command := strings.Join(words, " "); {
	case command == "config images list":
		return k.listImages()
	case command == "upgrade node phase preflight", command == "upgrade plan" && target != "",
		command == "upgrade apply phase preflight" && target != "" && v.Minor() >= 32:
		_, err := k.preflight(ctx, target)
		return err
	case command == "upgrade node", command == "upgrade apply" && target != "":
		m.locked(func() { m.kubeadm.upgrades = append(m.kubeadm.upgrades, call) })
		return k.upgrade(ctx, target)
	}
	return errors.Errorf("kubeadm %s does not understand %q", v, call)
}

func (k *kubeadm) parse(args []string) ([]string, error) {
	flags := pflag.NewFlagSet("kubeadm", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&k.configFile, "config", "", "")
	flags.StringVar(&k.patches, "patches", "", "")
	if k.version.Minor() >= 32 {
		flags.StringSliceVar(&k.skippedPhases, "skip-phases", nil, "")
	}
	kubeconfig := flags.String("kubeconfig", "/etc/kubernetes/kubelet.conf", "")
	flags.String("ignore-preflight-errors", "", "")
	flags.BoolP("yes", "y", false, "")
	flags.Bool("allow-experimental-upgrades", false, "")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	_, err := k.machine.ReadFile(*kubeconfig)
	return flags.Args(), err
}

func (k *kubeadm) listImages() error {
	content, err := k.machine.ReadFile(k.configFile)
	if err != nil {
		return err
	}
	config, err := parseClusterConfiguration(FindClusterConfiguration(string(content)))
	if err != nil {
		return err
	}
	if err := config.validate(k.version); err != nil {
		return err
	}
	_, err = fmt.Fprintln(k.out, strings.Join(config.images(), "\n"))
	return err
}

// FindClusterConfiguration returns that document of a kubeadm configuration file, or "".
func FindClusterConfiguration(file string) string {
	for document := range strings.SplitSeq("\n"+file, "\n---\n") {
		if strings.Contains("\n"+document, "\nkind: ClusterConfiguration") {
			return strings.TrimSpace(document) + "\n"
		}
	}
	return ""
}

// preflight returns the configuration to upgrade to. Without a target, as for "upgrade node", that is the cluster's.
func (k *kubeadm) preflight(ctx context.Context, target string) (clusterConfiguration, error) {
	m := k.machine
	fmt.Fprintln(k.out, "[upgrade/preflight] Running preflight checks")
	config, err := m.clusterConfiguration(ctx)
	if err != nil {
		return config, err
	}
	if target != "" {
		config.KubernetesVersion = target
	}
	if err := config.validate(k.version); err != nil {
		return config, err
	}
	if k.failsAt(InPreflight) {
		return config, errors.New("[preflight] Some fatal errors occurred:\n\t[ERROR CreateJob]: Job \"upgrade-health-check\" did not complete in 15s")
	}
	if !m.options.ControlPlane {
		return config, nil
	}

	to, from := version.MustParse(config.KubernetesVersion), version.MustParse(m.Running()["kube-apiserver"])
	switch {
	case to.Minor() > from.Minor()+1:
		return config, errors.Errorf("version %s is too high; kubeadm can upgrade only 1 minor version at a time", to)
	case target != "" && (!k.version.SameMinor(to) || k.version.Compare(to) < 0):
		return config, errors.Errorf("kubeadm %s cannot be used to upgrade to %s", k.version, to)
	}
	runtime := containerRuntime{m}
	for _, image := range config.images() {
		if present, _ := runtime.Image(ctx, image); present == nil {
			if err := runtime.Pull(ctx, image); err != nil {
				return config, errors.Wrap(err, "[ERROR ImagePull]")
			}
		}
	}
	return config, nil
}

func (k *kubeadm) upgrade(ctx context.Context, target string) error {
	m := k.machine
	config, err := k.preflight(ctx, target)
	if err != nil {
		return err
	}
	if k.patches != "" {
		if _, err := os.ReadDir(m.Path(k.patches)); err != nil {
			return errors.Wrap(err, "could not list patch files")
		}
	}
	if err := k.passGate(ctx); err != nil {
		return err
	}
	if k.failsAt(BeforeChange) {
		return errors.New("error execution phase control-plane: could not create the backup directory")
	}

	m.locked(func() { m.changed = true })
	if m.options.ControlPlane {
		fmt.Fprintf(k.out, "[upgrade/control-plane] Upgrading your static Pod-hosted control plane to version %q\n", config.KubernetesVersion)
		if err := m.backUpManifests(); err != nil {
			return err
		}
		if err := m.writeManifests(config); err != nil {
			return err
		}
		if err := m.syncStaticPods(); err != nil {
			return err
		}
	}
	if k.failsAt(AfterChange) {
		return errors.New("error execution phase post-upgrade: context deadline exceeded")
	}
	if target != "" {
		if err := k.uploadConfiguration(ctx, config); err != nil {
			return err
		}
	}
	if m.options.ControlPlane && !slices.Contains(k.skippedPhases, "addon/kube-proxy") {
		return m.options.Cluster.UpgradeKubeProxy(ctx, config.kubernetesImage("kube-proxy"))
	}
	return nil
}

// uploadConfiguration writes the new version, in the newest API version that this kubeadm knows.
func (k *kubeadm) uploadConfiguration(ctx context.Context, config clusterConfiguration) error {
	var fields map[string]any
	if err := yaml.Unmarshal([]byte(config.text), &fields); err != nil {
		return err
	}
	fields["kubernetesVersion"] = config.KubernetesVersion
	if k.version.Minor() >= 31 {
		convertToV1beta4(fields)
		fields["apiVersion"] = "kubeadm.k8s.io/v1beta4"
	}
	text, err := yaml.Marshal(fields)
	if err != nil {
		return err
	}
	return k.machine.options.Cluster.SetConfigMap(ctx, kubeadmConfigMap, map[string]string{clusterConfigurationKey: string(text)})
}

// convertToV1beta4 turns each map of extra arguments into a list, and drops the one field that has moved out.
func convertToV1beta4(fields map[string]any) {
	delete(fields, "timeoutForControlPlane")
	for key, value := range fields {
		nested, ok := value.(map[string]any)
		if !ok {
			continue
		}
		if key != "extraArgs" {
			convertToV1beta4(nested)
			continue
		}
		args := []any{}
		for _, name := range slices.Sorted(maps.Keys(nested)) {
			args = append(args, map[string]any{"name": name, "value": nested[name]})
		}
		fields[key] = args
	}
}

func (k *kubeadm) passGate(ctx context.Context) error {
	m := k.machine
	var gate *Gate
	if m.locked(func() { gate = m.kubeadm.gate }); gate == nil {
		return nil
	}
	select {
	case <-gate.open:
		return nil
	default:
	}
	m.locked(func() { gate.waiting++ })
	defer m.locked(func() { gate.waiting-- })
	select {
	case <-gate.open:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *kubeadm) failsAt(point KubeadmFault) bool {
	k.machine.mu.Lock()
	defer k.machine.mu.Unlock()
	state := &k.machine.kubeadm
	if state.fault != point || state.faultsLeft == 0 {
		return false
	}
	if state.faultsLeft > 0 {
		state.faultsLeft--
	}
	return true
}

// backUpManifests leaves a directory behind, as every run of the real kubeadm does.
func (m *Machine) backUpManifests() error {
	content, err := m.ReadFile(manifestsDir + "kube-apiserver.yaml")
	if err != nil {
		return err
	}
	// A second for each run keeps the names apart at any speed.
	now := time.Now().Add(time.Duration(len(m.KubeadmUpgrades())) * time.Second)
	return m.WriteFile("/etc/kubernetes/tmp/kubeadm-backup-manifests-"+now.Format("2006-01-02-15-04-05")+"/kube-apiserver.yaml", content)
}

// kubeletConfig is the kubelet's configuration as kubeadm writes it.
const kubeletConfig = "kind: KubeletConfiguration\nhealthzPort: 10248\n"

func (m *Machine) writeManifests(config clusterConfiguration) error {
	for name, content := range m.manifests(config) {
		if err := m.WriteFile(manifestsDir+name+".yaml", content); err != nil {
			return err
		}
	}
	return nil
}

// manifests returns the static pods that kubeadm writes, by component.
func (m *Machine) manifests(config clusterConfiguration) map[string][]byte {
	const template = `apiVersion: v1
kind: Pod
metadata: {name: %[1]s, namespace: kube-system, annotations: {kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: "192.0.2.1:6443"}}
spec:
  containers:
  - name: %[1]s
    image: %[2]s
    ports: [{name: probe-port, containerPort: %[3]s}]
    livenessProbe:
      httpGet: {scheme: HTTPS, host: 127.0.0.1, port: probe-port, path: /livez}
`
	manifests := map[string][]byte{}
	for name, image := range config.staticPodImages() {
		manifests[name] = fmt.Appendf(nil, template, name, image, componentPorts[name])
	}
	return manifests
}
