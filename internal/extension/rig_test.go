package extension

import (
	"context"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

const (
	oldVersion = "v1.33.4"
	nextPatch  = "v1.33.5"
	nextMinor  = "v1.34.3"
)

var components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// rig is a healthy cluster of cp1 to cp3, w1 and w2 at oldVersion, in which no controller runs. KCP has been
// edited to nextMinor. Each Machine has its Node's name.
type rig struct {
	*Extension
	*WithT
	t        *testing.T
	workload client.Client
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "fleet", Name: name, UID: types.UID(name), Labels: map[string]string{clusterv1.ClusterNameLabel: "edge"}}
}

func system(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{WithT: NewWithT(t), t: t}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1.AddToScheme, controlplanev1.AddToScheme, bootstrapv1.AddToScheme, inplacev1.AddToScheme)
	r.Expect(kinds.AddToScheme(scheme)).To(Succeed())

	kcp := &controlplanev1.KubeadmControlPlane{ObjectMeta: named("cp"), Spec: controlplanev1.KubeadmControlPlaneSpec{Version: nextMinor, Replicas: new(int32(3))}}
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.Endpoints = []string{"https://etcd.invalid"}
	set := &clusterv1.MachineSet{ObjectMeta: named("workers"), Spec: clusterv1.MachineSetSpec{ClusterName: "edge"}}
	objects := []client.Object{kcp, set, &clusterv1.Cluster{ObjectMeta: named("edge"), Spec: clusterv1.ClusterSpec{
		ControlPlaneRef: clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "cp"},
	}}}
	objects = append(objects, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{
		Name: "metalmachines.infrastructure.cluster.x-k8s.io", Labels: map[string]string{clusterv1.GroupVersion.String(): "v1"},
	}})
	running := []client.Object{&corev1.ConfigMap{ObjectMeta: system("kubeadm-config"), Data: map[string]string{"ClusterConfiguration": "kubernetesVersion: " + nextMinor}}}

	for _, name := range []string{"cp1", "cp2", "cp3", "w1", "w2"} {
		machine := &clusterv1.Machine{ObjectMeta: named(name), Spec: clusterv1.MachineSpec{
			ClusterName: "edge", Version: oldVersion,
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "MetalMachine", Name: name},
		}}
		machine.Status.NodeRef.Name = name
		owner := client.Object(set)
		if name[0] == 'c' {
			owner, machine.Labels[clusterv1.MachineControlPlaneLabel] = kcp, ""
			for _, component := range components {
				running = append(running, &corev1.Pod{
					ObjectMeta: system(component + "-" + name),
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: component, Image: "registry.k8s.io/" + component + ":" + oldVersion}}},
					Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
				})
			}
		}
		r.Expect(ctrl.SetControllerReference(owner, machine, scheme)).To(Succeed())
		objects = append(objects, machine)
		running = append(running, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: "arm64", KubeletVersion: oldVersion},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}})
	}

	management := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
	r.workload = fake.NewClientBuilder().WithScheme(scheme).WithObjects(running...).Build()
	workloads := workload.NewConnector(management, connected{client: r.workload})
	r.Extension = &Extension{
		Client: management, Workloads: workloads, events: &events.FakeRecorder{},
		Policies: &policy.Resolver{Client: management, Workloads: workloads, AgentImage: "agent"},
	}
	return r
}

// connected is a ClusterCache with one connection.
type connected struct {
	clustercache.ClusterCache
	client client.Client
}

func (connected) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	return &rest.Config{}, nil
}

func (c connected) GetUncachedClient(context.Context, client.ObjectKey) (client.Client, error) {
	return c.client, nil
}

func (r *rig) must(err error) {
	r.t.Helper()
	r.Expect(err).NotTo(HaveOccurred())
}

func (r *rig) create(object client.Object) { r.must(r.Client.Create(r.t.Context(), object)) }

// edit changes an object of the management cluster.
func edit[T any, P interface {
	*T
	client.Object
}](r *rig, name string, change func(P)) {
	r.t.Helper()
	object := P(new(T))
	r.must(r.Client.Get(r.t.Context(), client.ObjectKey{Namespace: "fleet", Name: name}, object))
	change(object)
	r.must(r.Client.Update(r.t.Context(), object))
}

func (r *rig) editNode(name string, change func(*corev1.NodeStatus)) {
	node := &corev1.Node{}
	r.must(r.workload.Get(r.t.Context(), client.ObjectKey{Name: name}, node))
	change(&node.Status)
	r.must(r.workload.Status().Update(r.t.Context(), node))
}

func (r *rig) setReady(node string, ready corev1.ConditionStatus) {
	r.editNode(node, func(s *corev1.NodeStatus) { s.Conditions[0].Status = ready })
}

// run makes the nodes run the version throughout.
func (r *rig) run(version string, nodes ...string) {
	for _, node := range nodes {
		r.editNode(node, func(s *corev1.NodeStatus) { s.NodeInfo.KubeletVersion = version })
		for _, component := range components {
			if pod := (&corev1.Pod{}); node[0] == 'c' {
				r.must(r.workload.Get(r.t.Context(), client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: component + "-" + node}, pod))
				pod.Spec.Containers[0].Image = "registry.k8s.io/" + component + ":" + version
				r.must(r.workload.Update(r.t.Context(), pod))
			}
		}
	}
}

// mark does to a Machine what Cluster API does before it calls UpdateMachine.
func (r *rig) mark(name, version string) {
	edit(r, name, func(m *clusterv1.Machine) {
		m.Spec.Version = version
		m.Annotations = map[string]string{clusterv1.UpdateInProgressAnnotation: "", runtimev1.PendingHooksAnnotation: "UpdateMachine"}
	})
}

func (r *rig) unmark(name string) {
	edit(r, name, func(m *clusterv1.Machine) { delete(m.Annotations, clusterv1.UpdateInProgressAnnotation) })
}

func (r *rig) claimForClusterUpgrade() {
	r.create(&inplacev1.ClusterUpgrade{ObjectMeta: named("annotated"), Spec: inplacev1.ClusterUpgradeSpec{ClusterName: "edge"}})
	edit(r, "edge", func(c *clusterv1.Cluster) { c.Annotations = map[string]string{inplacev1.ClaimAnnotation: "annotated"} })
}

func (r *rig) claimant() string {
	cluster, err := r.readCluster(r.t.Context(), "fleet", "edge")
	r.must(err)
	return capi.Claimant(cluster)
}

func (r *rig) upgrades() []*inplacev1.MachineUpgrade {
	all, err := machineupgrades.List(r.t.Context(), r.Client, "fleet", "edge")
	r.must(err)
	return all
}

// reach does the part of the MachineUpgrade's controller, for the only one.
func (r *rig) reach(phase inplacev1.MachineUpgradePhase) {
	r.t.Helper()
	r.Expect(r.upgrades()).To(HaveLen(1))
	edit(r, r.upgrades()[0].Name, func(m *inplacev1.MachineUpgrade) {
		if m.Status.Phase = phase; machineupgrades.Ended(m) {
			m.Finalizers = nil
		}
	})
}

func updateRequest(machine, version string) *runtimehooksv1.UpdateMachineRequest {
	request := &runtimehooksv1.UpdateMachineRequest{}
	request.Desired.Machine = clusterv1.Machine{ObjectMeta: named(machine), Spec: clusterv1.MachineSpec{Version: version}}
	return request
}

// update calls UpdateMachine, which must not fail.
func (r *rig) update(machine, version string) *runtimehooksv1.UpdateMachineResponse {
	r.t.Helper()
	response := &runtimehooksv1.UpdateMachineResponse{}
	r.must(r.updateMachine(r.t.Context(), updateRequest(machine, version), response))
	return response
}

func raw(text string) runtime.RawExtension { return runtime.RawExtension{Raw: []byte(text)} }

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
