package pretend

import (
	"bytes"
	"cmp"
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
	takes           time.Duration
	// socketMoved is true while the Node lacks the annotation that names its container runtime.
	socketMoved bool
	// logWasRead is true once the agent has looked at a container's log.
	logWasRead bool
}

// kubeadm is one run of it.
type kubeadm struct {
	machine *Machine
	version version.Version
	out     io.Writer

	configFile, patches string
	skippedPhases       []string
	renews              bool
}

func (m *Machine) runKubeadm(ctx context.Context, v version.Version, args []string, out io.Writer) error {
	if len(args) > 0 && args[0] == "version" {
		_, err := fmt.Fprintln(out, v)
		return err
	}
	call := strings.Join(args, " ")
	m.locked(func() { m.kubeadm.calls = append(m.kubeadm.calls, call) })

	if takes := m.kubeadmTime(); takes > 0 {
		if err := disk.Sleep(ctx, takes); err != nil {
			return err
		}
	}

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
	case command == "certs renew all":
		return k.renewAll(ctx)
	case len(words) == 3 && strings.HasPrefix(command, "certs renew "):
		return k.renewOne(words[2])
	case command == "upgrade node phase kubelet-config":
		if _, err := m.clusterConfiguration(ctx); err != nil {
			return err
		}
		return cmp.Or(m.listPatches(k.patches), k.configureKubelet(ctx))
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
	flags.BoolVar(&k.renews, "certificate-renewal", true, "")
	flags.BoolP("yes", "y", false, "")
	flags.Bool("allow-experimental-upgrades", false, "")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	_, err := k.machine.ReadFile(*kubeconfig)
	return flags.Args(), err
}

func (k *kubeadm) readConfigFile() (clusterConfiguration, error) {
	content, err := k.machine.ReadFile(k.configFile)
	if err != nil {
		return clusterConfiguration{}, err
	}
	config, err := parseClusterConfiguration(FindClusterConfiguration(string(content)))
	if err != nil {
		return config, err
	}
	return config, config.validate(k.version)
}

func (k *kubeadm) renewAll(ctx context.Context) error {
	config, err := k.readConfigFile()
	if err != nil {
		return err
	}
	if old, _ := k.machine.ReadFile(apiServerCertificate); !strings.HasSuffix(string(old), "-----\n") {
		return errors.New("failed to load existing certificate apiserver")
	}
	if err := k.machine.renewCertificates(config, true); err != nil {
		return err
	}
	return k.announce(ctx, "Done renewing certificates")
}

func (k *kubeadm) listImages() error {
	config, err := k.readConfigFile()
	if err != nil {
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
	// As far as the lab can run it, an upgrade only warns of a gate that has been removed. Beyond that, assume the worst.
	if k.version.Minor() <= 34 {
		config.FeatureGates = nil
	}
	if err := config.validate(k.version); err != nil {
		return config, err
	}
	var socketMoved bool
	m.locked(func() { socketMoved = m.kubeadm.socketMoved })
	if _, err := m.ReadFile(instanceConfigFile); socketMoved && err != nil {
		return config, errors.New("the node has neither the cri-socket annotation nor a kubelet instance config")
	}
	if k.version.Minor() >= 35 && m.usesCgroupV1() {
		return config, errors.New("[ERROR SystemVerification]: cgroups v1 support is deprecated")
	}
	if k.failsAt(InPreflight) {
		return config, errors.New("[preflight] Some fatal errors occurred:\n\t[ERROR CreateJob]: Job \"upgrade-health-check\" did not complete in 15s")
	}
	if !m.options.ControlPlane {
		return config, nil
	}

	to := version.MustParse(config.KubernetesVersion)
	switch from, err := version.Parse(m.Running()["kube-apiserver"]); {
	case err != nil:
		return config, errors.New("[ERROR StaticPodManifest]: the node runs no API server")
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

	if k.failsAt(DoesNothing) {
		return nil
	}

	m.locked(func() { m.changed = true })
	if m.options.ControlPlane {
		fmt.Fprintf(k.out, "[upgrade/control-plane] Upgrading your static Pod-hosted control plane to version %q\n", config.KubernetesVersion)
		if err := k.upgradeControlPlane(ctx, config); err != nil {
			return err
		}
	}
	if err := k.configureKubelet(ctx); err != nil {
		return err
	}
	if k.version.Minor() == 35 {
		if err := m.removeSandboxImageFlag(k.version); err != nil {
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

func (k *kubeadm) configureKubelet(ctx context.Context) error {
	m := k.machine
	if err := k.announce(ctx, "Writing the kubelet's configuration"); err != nil {
		return err
	}
	if err := m.WriteFile(kubeletConfigFile, fmt.Appendf(nil, "%s# Written by kubeadm %s.\n", m.clusterKubeletConfig(), k.version)); err != nil {
		return err
	}
	if k.version.Minor() >= 34 {
		if err := m.WriteFile(instanceConfigFile, []byte("containerRuntimeEndpoint: unix:///run/containerd/containerd.sock\n")); err != nil {
			return err
		}
		m.locked(func() { m.kubeadm.socketMoved = true })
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

// upgradeControlPlane replaces the static pods one after another. If one does not come up it puts back all but
// an etcd that did, as the real kubeadm does.
func (k *kubeadm) upgradeControlPlane(ctx context.Context, config clusterConfiguration) error {
	m := k.machine
	// A second for each run keeps the names apart at any speed.
	now := time.Now().Add(time.Duration(len(m.KubeadmUpgrades())) * time.Second).Format("2006-01-02-15-04-05")
	if database, err := m.ReadFile(etcdDatabase); err == nil {
		if err := m.WriteFile("/etc/kubernetes/tmp/kubeadm-backup-etcd-"+now+"/member/snap/db", database); err != nil {
			return err
		}
	}
	if err := k.announce(ctx, "Renewing certificates"); err != nil {
		return err
	}
	if k.renews {
		if err := m.renewCertificates(config, etcdTag(config.KubernetesVersion) != etcdTag(m.options.Version)); err != nil {
			return err
		}
	}

	manifests, replaced := m.manifests(config), map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		old, err := m.ReadFile(manifestsDir + name + ".yaml")
		if err != nil {
			return err
		}
		if bytes.Equal(old, manifests[name]) {
			continue
		}
		if err := k.announce(ctx, "Backing up the manifest of "+name); err != nil {
			return err
		}
		if err := cmp.Or(m.WriteFile("/etc/kubernetes/tmp/kubeadm-backup-manifests-"+now+"/"+name+".yaml", old), os.Remove(m.Path(manifestsDir+name+".yaml"))); err != nil {
			return err
		}
		if err := k.announce(ctx, "Moving the new manifest of "+name); err != nil {
			return err
		}
		if err := cmp.Or(m.replaceManifest(name, manifests[name]), m.settle()); err != nil {
			return err
		}
		var running bool
		if m.locked(func() { running = m.kubelet.running(name) }); !running || name != "etcd" {
			replaced[name] = old
		}
		if !running {
			return errors.Wrapf(k.giveUp(ctx, replaced), "static Pod hash for component %s did not change after 5m0s", name)
		}
	}
	return nil
}

// announce gives a test that kills the agent as it logs the line a way to kill kubeadm half-way.
func (k *kubeadm) announce(ctx context.Context, what string) error {
	fmt.Fprintln(k.out, "[upgrade]", what)
	return ctx.Err()
}

var errGaveUp = errors.New("timed out waiting for the condition")

// giveUp takes no time and leaves the manifests, as if the job's timeout came first, unless a test asks for more.
func (k *kubeadm) giveUp(ctx context.Context, old map[string][]byte) error {
	m := k.machine
	if !k.failsAt(RevertsManifests) {
		return errGaveUp
	}
	for read := false; !read; m.locked(func() { read = m.kubeadm.logWasRead }) {
		if err := disk.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	for name, content := range old {
		if err := m.replaceManifest(name, content); err != nil {
			return err
		}
	}
	return cmp.Or(m.settle(), errGaveUp)
}
