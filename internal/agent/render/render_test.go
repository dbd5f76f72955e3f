package render_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/render"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	apiServerManifest = node.ManifestsDir + "/kube-apiserver.yaml"
	tempDir           = "/etc/kubernetes/tmp"
	cluster           = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: v1.33.4\n"
)

// rig is the disk of a pretend node, with a kubeadm that each test scripts.
type rig struct {
	host.Host
	*WithT
	machine *pretend.Machine
	cluster string
	kubeadm func(host.Command) error
	// config is what "init" was last given.
	config string
}

func newRig(t *testing.T, config string) (*rig, render.Kubeadm) {
	t.Helper()
	r := &rig{Host: host.Local(), WithT: NewWithT(t), cluster: config}
	var err error
	r.machine, err = pretend.Boot(pretend.Options{
		Dir: t.TempDir(), Name: "cp2", ControlPlane: true, Version: "v1.33.4", Cluster: pretend.NewMemoryCluster(cluster), Speed: 1,
	})
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(r.machine.Close)
	r.write(apiServerManifest, `metadata: {annotations: {kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: "[2001:db8::2]:8443"}}`)
	r.kubeadm = r.initWrites("", "kind: Pod\n")
	return r, render.Kubeadm{Node: node.Node{Host: r, Name: "cp2", Role: job.ControlPlane}, Program: "/new/kubeadm"}
}

func (r *rig) OpenFile(name string, flag int, mode fs.FileMode) (io.ReadWriteCloser, error) {
	return r.Host.OpenFile(r.machine.Path(name), flag, mode)
}
func (r *rig) Stat(name string) (fs.FileInfo, error)      { return os.Stat(r.machine.Path(name)) }
func (r *rig) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(r.machine.Path(name)) }
func (r *rig) MkdirAll(name string) error                 { return os.MkdirAll(r.machine.Path(name), 0o700) }
func (r *rig) RemoveAll(name string) error                { return os.RemoveAll(r.machine.Path(name)) }
func (r *rig) HTTP(host.HTTPOptions) http.RoundTripper    { return r }

func (r *rig) RoundTrip(*http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	err := json.NewEncoder(recorder).Encode(map[string]any{"data": map[string]string{"ClusterConfiguration": r.cluster}})
	return recorder.Result(), err
}

func (r *rig) Run(_ context.Context, command host.Command) error {
	r.Expect(command.Args).To(ContainElement("--dry-run"))
	return r.kubeadm(command)
}

func (r *rig) write(name, content string) {
	r.Expect(r.machine.WriteFile(name, []byte(content))).To(Succeed())
}

// initWrites puts the same manifest for each component into a directory below the one that it is given. PKI in
// the manifest stands for the configured directory of certificates.
func (r *rig) initWrites(below, manifest string) func(host.Command) error {
	return func(command host.Command) error {
		config, err := r.machine.ReadFile(strings.TrimPrefix(command.Args[len(command.Args)-1], "--config="))
		r.config = string(config)
		_, pki, _ := strings.Cut(r.config, "certificatesDir: ")
		pki, _, _ = strings.Cut(pki, "\n")

		components := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
		if slices.Contains(command.Args, "etcd") {
			components = []string{"etcd"}
		}
		dir := strings.TrimPrefix(command.Env[0], "KUBEADM_INIT_DRYRUN_DIR=") + below
		for _, component := range components {
			r.write(dir+"/"+component+".yaml", strings.ReplaceAll(manifest, "PKI", pki))
		}
		return err
	}
}

// upgradeWrites leaves what the phase kubelet-config does.
func (r *rig) upgradeWrites(files map[string]string, err error) func(host.Command) error {
	return func(host.Command) error {
		r.Expect(r.MkdirAll(tempDir + "/kubeadm-kubelet-config2")).To(Succeed())
		for name, content := range files {
			r.write(tempDir+"/kubeadm-upgrade-dryrun2/"+name, content)
		}
		return err
	}
}

func TestKubeadmIsToldWhatAnUpgradeWouldKnow(t *testing.T) {
	r, kubeadm := newRig(t, cluster+"featureGates: {FromALaterMinor: true}\napiServer: {timeoutForControlPlane: 20m, extraArgs: {v: '2'}}")
	kubeadm.PatchesDirectory = "/etc/patches"

	r.Expect(kubeadm.Manifests(t.Context(), "v1.34.3")).To(And(HaveLen(4), HaveKeyWithValue("etcd", []byte("kind: Pod\n"))))
	documents := strings.Split(r.config, "---\n")
	r.Expect(documents).To(HaveLen(2))
	r.Expect(documents[0]).To(MatchYAML(`{apiVersion: kubeadm.k8s.io/v1beta3, kind: ClusterConfiguration, kubernetesVersion: v1.34.3, apiServer: {extraArgs: {v: "2"}}}`))
	r.Expect(documents[1]).To(MatchYAML(`
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "2001:db8::2", bindPort: 8443}
nodeRegistration: {name: cp2, criSocket: "unix:///var/lib/inplace-agent/render/unused.sock"}
patches: {directory: /etc/patches}`))
	r.Expect(r.ReadDir(wire.StateDir)).To(BeEmpty())
}

func TestManifestsOfAnOlderKubeadmAreFound(t *testing.T) {
	r, kubeadm := newRig(t, cluster)
	r.kubeadm = r.initWrites("/tmp/kubeadm-init-dryrun1", "kind: Pod\n")
	r.Expect(kubeadm.Manifests(t.Context(), "v1.31.4")).To(HaveLen(4))
}

func TestExternalEtcdHasNoManifestEvenAfterACrash(t *testing.T) {
	r, kubeadm := newRig(t, cluster+"etcd: {external: {endpoints: ['https://etcd.invalid']}}")
	r.write(wire.StateDir+"/render/manifests/etcd.yaml", "left by an agent that was killed")
	r.Expect(kubeadm.Manifests(t.Context(), "v1.34.3")).To(And(HaveLen(3), Not(HaveKey("etcd"))))
}

func TestExternalAuthorityIsHiddenFromInitAndShowsInTheManifests(t *testing.T) {
	r, kubeadm := newRig(t, cluster+"certificatesDir: /srv/pki")
	r.write("/srv/pki/ca.crt", "")
	r.kubeadm = r.initWrites("", "[--root-ca-file=PKI/ca.crt, --cluster-signing-cert-file=PKI/ca.crt, --cluster-signing-key-file=PKI/ca.key]")

	r.Expect(kubeadm.Manifests(t.Context(), "v1.34.3")).To(HaveKeyWithValue("kube-controller-manager",
		[]byte("[--root-ca-file=/srv/pki/ca.crt, --cluster-signing-cert-file=, --cluster-signing-key-file=]")))
	r.Expect(r.config).NotTo(ContainSubstring("/srv/pki"))
}

func TestRootlessComponentKeepsItsUser(t *testing.T) {
	r, kubeadm := newRig(t, cluster+"featureGates: {RootlessControlPlane: true}")
	r.write(node.ManifestsDir+"/etcd.yaml", "spec: {securityContext: {runAsUser: 101}, containers: [{name: etcd, image: old, securityContext: {privileged: false}}]}")
	r.kubeadm = r.initWrites("", "spec: {securityContext: {}, containers: [{name: etcd, image: new}]}")

	r.Expect(kubeadm.Manifests(t.Context(), "v1.34.3")).To(HaveKeyWithValue("etcd",
		MatchYAML("spec: {securityContext: {runAsUser: 101}, containers: [{name: etcd, image: new, securityContext: {privileged: false}}]}")))
}

func TestVersionLabelNeverReachesKubeadm(t *testing.T) {
	r, kubeadm := newRig(t, strings.Replace(cluster, "v1.33.4", "stable", 1))
	r.kubeadm = func(host.Command) error { return errors.New("it ran") }
	r.Expect(kubeadm.Manifests(t.Context(), "stable-1")).Error().To(MatchError(ContainSubstring("not a full Kubernetes version")))
	r.Expect(kubeadm.KubeletConfig(t.Context())).Error().To(MatchError(ContainSubstring("not a full Kubernetes version")))
}

func TestMissingAddressIsNamed(t *testing.T) {
	r, kubeadm := newRig(t, cluster)
	r.write(apiServerManifest, "kind: Pod")
	r.Expect(kubeadm.Manifests(t.Context(), "v1.34.3")).Error().To(MatchError(ContainSubstring("advertise-address.endpoint of " + apiServerManifest)))
}

func TestFailureGivesKubeadmsComplaintAndLeavesNothing(t *testing.T) {
	r, kubeadm := newRig(t, cluster)
	r.kubeadm = func(command host.Command) error {
		fmt.Fprint(command.Stderr, "W0102 15:04:05 common.go:101] deprecated\nerror: bad patch\nTo see the stack trace of this error\n")
		return errors.New("exit status 1")
	}
	_, err := kubeadm.Manifests(t.Context(), "v1.34.3")
	r.Expect(failure.Of(err)).To(Equal(&job.Failure{
		Reason: job.KubeadmFailed, Message: "a dry run of kubeadm init phase control-plane all failed (exit status 1): error: bad patch",
	}))
	r.Expect(r.ReadDir(wire.StateDir)).To(BeEmpty())

	r.kubeadm = r.upgradeWrites(map[string]string{"config.yaml": ""}, errors.New("exit status 1"))
	r.Expect(kubeadm.KubeletConfig(t.Context())).Error().To(HaveOccurred())
	r.Expect(r.machine.Path(tempDir)).NotTo(BeAnExistingFile())
}

func TestKubeletConfigRemovesOnlyItsOwnLeftovers(t *testing.T) {
	r, kubeadm := newRig(t, cluster)
	r.write(tempDir+"/kubeadm-upgrade-dryrun1/config.yaml", "maxPods: 1")
	r.write(tempDir+"/kubeadm-kubelet-config1/config.yaml", "maxPods: 1")
	r.kubeadm = r.upgradeWrites(map[string]string{"config.yaml": "maxPods: 2"}, nil)

	r.Expect(kubeadm.KubeletConfig(t.Context())).To(MatchYAML("maxPods: 2"))
	r.Expect(r.ReadDir(tempDir)).To(ConsistOf(HaveField("Name()", "kubeadm-upgrade-dryrun1"), HaveField("Name()", "kubeadm-kubelet-config1")))
}

func TestKubeletConfigHasTheNodesRuntimeAndNotTheDryRuns(t *testing.T) {
	r, kubeadm := newRig(t, cluster)
	r.kubeadm = r.upgradeWrites(map[string]string{
		"config.yaml": "{containerRuntimeEndpoint: default, logging: {format: json}}", "instance-config.yaml": "containerRuntimeEndpoint: default",
	}, nil)

	r.write("/var/lib/kubelet/kubeadm-flags.env", `KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=unix:///flag.sock"`)
	r.Expect(kubeadm.KubeletConfig(t.Context())).To(MatchYAML("{containerRuntimeEndpoint: 'unix:///flag.sock', logging: {format: json}}"))

	r.write("/var/lib/kubelet/instance-config.yaml", "{containerRuntimeEndpoint: instance, logging: {verbosity: 2}}")
	r.Expect(kubeadm.KubeletConfig(t.Context())).To(MatchYAML("{containerRuntimeEndpoint: instance, logging: {format: json, verbosity: 2}}"))
}
