//go:build e2e && e2efull

package equivalence

import (
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestMethodsEndAlikeAtEveryHop(t *testing.T) {
	compareMethods(t, lab.ClusterSpec{Name: "custom", ControlPlanes: 1, Edit: customise}, chain, customisations)
}

// The first node runs "kubeadm upgrade apply", and only the others "kubeadm upgrade node".
func TestMethodsEndAlikeOnFurtherControlPlaneNodes(t *testing.T) {
	compareMethods(t, lab.ClusterSpec{Name: "plain", ControlPlanes: 3}, []string{lab.OldVersion, lab.NewVersion}, nil)
}

// advertiseAddress is not the one that kubeadm would choose. It exists only inside the node, so both copies have it.
const advertiseAddress = "10.78.0.1"

// customise makes settings in each of the ways that an upgrade must preserve.
func customise(o *lab.Objects) {
	spec := &o.ControlPlane.Spec.KubeadmConfigSpec

	const port = 7443
	o.Cluster.Spec.ClusterNetwork.APIServerPort = port
	spec.PreKubeadmCommands = append(spec.PreKubeadmCommands, "ip address add "+advertiseAddress+"/32 dev lo")
	spec.InitConfiguration.LocalAPIEndpoint = bootstrapv1.APIEndpoint{AdvertiseAddress: advertiseAddress, BindPort: port}
	spec.InitConfiguration.NodeRegistration.KubeletExtraArgs = []bootstrapv1.Arg{{Name: "node-labels", Value: new("example.com/rack=r7")}}

	const patches = "/etc/kubernetes/patches"
	spec.InitConfiguration.Patches.Directory, spec.JoinConfiguration.Patches.Directory = patches, patches
	spec.Files = append(spec.Files,
		bootstrapv1.File{Path: patches + "/etcd.yaml", Content: "spec: {containers: [{name: etcd, resources: {requests: {cpu: 150m}}}]}\n"},
		bootstrapv1.File{Path: patches + "/kube-apiserver+merge.yaml", Content: "metadata: {labels: {example.com/patched: by-merge}}\n"},
		// Applied twice, this one would show twice.
		bootstrapv1.File{Path: patches + "/kube-scheduler+json.json", Content: `[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--kube-api-burst=120"}]`},
		bootstrapv1.File{Path: patches + "/kubeletconfiguration.yaml", Content: "maxPods: 120\n"},
	)

	config := &spec.ClusterConfiguration
	config.APIServer.CertSANs = []string{"api.example.com", "192.0.2.7"}
	config.APIServer.ExtraArgs = []bootstrapv1.Arg{{Name: "audit-log-maxage", Value: new("7")}}
	config.APIServer.ExtraVolumes = []bootstrapv1.HostPathMount{{Name: "audit", HostPath: "/var/log/audit", MountPath: "/var/log/audit", PathType: "DirectoryOrCreate"}}
	config.ControllerManager.ExtraArgs = []bootstrapv1.Arg{{Name: "terminated-pod-gc-threshold", Value: new("100")}}
	config.Scheduler.ExtraArgs = []bootstrapv1.Arg{{Name: "profiling", Value: new("false")}}
	config.Etcd.Local.ExtraArgs = []bootstrapv1.Arg{{Name: "quota-backend-bytes", Value: new("4294967296")}}
	config.Etcd.Local.ServerCertSANs = []string{"etcd.example.com"}
}

// customisations are where those settings show, by part. Two methods that both lost one would still be alike.
var customisations = map[string][]string{
	"cp1 /etc/kubernetes/manifests/etcd.yaml":           {"cpu: 150m"},
	"cp1 /etc/kubernetes/manifests/kube-apiserver.yaml": {"example.com/patched: by-merge", "mountPath: /var/log/audit"},
	"cp1 /etc/kubernetes/pki/apiserver.crt":             {"api.example.com", "192.0.2.7", advertiseAddress},
	"cp1 /etc/kubernetes/pki/etcd/server.crt":           {"etcd.example.com"},
	"cp1 etcd command line":                             {"--quota-backend-bytes=4294967296", "--advertise-client-urls=https://" + advertiseAddress},
	"cp1 kube-apiserver command line":                   {"--audit-log-maxage=7", "--secure-port=7443", "--advertise-address=" + advertiseAddress},
	"cp1 kube-controller-manager command line":          {"--terminated-pod-gc-threshold=100"},
	"cp1 kube-scheduler command line":                   {"--profiling=false", "--kube-api-burst=120"},
	"cp1 kubelet command line":                          {"--node-labels=example.com/rack=r7"},
	"cp1 kubelet /configz":                              {"maxPods: 120"},
	"Node cp1":                                          {"example.com/rack: r7"},
}
