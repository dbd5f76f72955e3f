package request

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

func TestEachOriginKeepsItsNewestRecords(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(inplacev1.AddToScheme(scheme)).To(Succeed())
	g.Expect(clusterv1.AddToScheme(scheme)).To(Succeed())
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "sites", Name: "prod"}}
	objects, kept := fake.NewClientBuilder().WithScheme(scheme).WithObjects(cluster), []any{}
	for origin, label := range map[string]string{
		"annotation": inplacev1.FromAnnotationLabel, "plugin": inplacev1.FromPluginLabel, "rule": inplacev1.FromRuleLabel, "upkeep": inplacev1.UpkeepLabel, "person": "by-hand",
	} {
		for age := range historyLimit + 2 {
			name := fmt.Sprint(origin, "-", age)
			objects.WithObjects(&inplacev1.ClusterUpgrade{
				ObjectMeta: metav1.ObjectMeta{Namespace: "sites", Name: name, Labels: map[string]string{label: "true", clusterv1.ClusterNameLabel: "prod"}},
				Spec:       inplacev1.ClusterUpgradeSpec{ClusterName: "prod"},
				Status:     inplacev1.ClusterUpgradeStatus{FinishedAt: metav1.Unix(int64(1000-age), 0)},
			})
			if age < historyLimit || origin == "person" {
				kept = append(kept, HaveField("Name", name))
			}
		}
	}

	r := &Reconciler{Client: objects.Build(), infrastructure: &capi.InfrastructureWatch{}}
	g.Expect(r.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(cluster)})).To(BeZero())
	var left inplacev1.ClusterUpgradeList
	g.Expect(r.Client.List(t.Context(), &left)).To(Succeed())
	g.Expect(left.Items).To(ConsistOf(kept...))
}
