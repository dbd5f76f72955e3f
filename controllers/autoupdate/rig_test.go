package autoupdate

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

// rig has Clusters at v1.33.2 that a rule takes to v1.33.4, two at a time.
type rig struct {
	*WithT
	ctx     context.Context
	api     client.WithWatch
	initial func() client.WithWatch
	*Reconciler

	// writesLeft, if it is not negative, is how many more patches the manager lives to send.
	writesLeft int
}

func newRig(t *testing.T, clusters ...string) *rig {
	t.Helper()
	r := &rig{WithT: NewWithT(t), ctx: t.Context(), writesLeft: -1}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(inplacev1.AddToScheme, clusterv1.AddToScheme, controlplanev1.AddToScheme, bootstrapv1.AddToScheme)
	r.Expect(kinds.AddToScheme(scheme)).To(Succeed())
	r.initial = func() client.WithWatch {
		b := fake.NewClientBuilder().WithScheme(scheme).WithObjects(
			&inplacev1.UpgradePolicy{ObjectMeta: named("policy"), Spec: inplacev1.UpgradePolicySpec{AutoUpdate: true}},
			&inplacev1.ReleaseCatalog{ObjectMeta: named("catalog"), Spec: inplacev1.ReleaseCatalogSpec{
				Releases: []inplacev1.Release{{Version: "v1.33.4"}},
				Updates:  []inplacev1.UpdateRule{{From: "1.33.*", To: "v1.33.4", Automatic: inplacev1.AutomaticControlPlane}},
			}})
		for _, name := range clusters {
			cluster := &clusterv1.Cluster{ObjectMeta: named(name)}
			cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: name}
			cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterAvailableCondition, Status: metav1.ConditionTrue}}
			b.WithObjects(cluster, &controlplanev1.KubeadmControlPlane{
				ObjectMeta: named(name), Spec: controlplanev1.KubeadmControlPlaneSpec{Version: "v1.33.2", Replicas: new(int32(0))},
			})
		}
		return b.Build()
	}
	r.api = r.initial()
	r.restart()
	return r
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "sites", Name: name, UID: types.UID(name), Labels: map[string]string{clusterv1.ClusterNameLabel: name}}
}

func (r *rig) restart() {
	live := interceptor.NewClient(r.api, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
			if r.writesLeft == 0 {
				return context.Canceled
			}
			r.writesLeft--
			return c.Patch(ctx, object, patch, options...)
		},
	})
	r.Reconciler = &Reconciler{Client: live, Policies: &policy.Resolver{Client: live}, Limit: 2, cached: r.api, events: events.NewFakeRecorder(100)}
}

func (r *rig) reconcile(cluster string) error {
	_, err := r.Reconcile(r.ctx, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: "sites", Name: cluster}})
	return err
}

func (r *rig) upgrades() []inplacev1.ClusterUpgrade {
	var list inplacev1.ClusterUpgradeList
	r.Expect(r.api.List(r.ctx, &list)).To(Succeed())
	return list.Items
}

func (r *rig) patch(object client.Object, patch string) {
	r.Expect(r.api.Patch(r.ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

func (r *rig) told() (said []string) {
	for recorded := r.events.(*events.FakeRecorder).Events; len(recorded) > 0; {
		said = append(said, <-recorded)
	}
	return said
}
