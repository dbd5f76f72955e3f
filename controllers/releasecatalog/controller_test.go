package releasecatalog

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestOnlyAManagerOfTheCatalogsNamespaceSaysWhetherItIsStalled(t *testing.T) {
	for namespace, says := range map[string]bool{"": true, "shared": true, "east": false} {
		g, scheme := NewWithT(t), runtime.NewScheme()
		g.Expect(inplacev1.AddToScheme(scheme)).To(Succeed())
		catalog := &inplacev1.ReleaseCatalog{ObjectMeta: metav1.ObjectMeta{Namespace: "shared", Name: "approved"}}
		catalog.Status.Conditions = []metav1.Condition{{Type: inplacev1.StalledCondition, Status: metav1.ConditionTrue, Reason: "RuleStalled"}}
		r := &Reconciler{Namespace: namespace, Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(catalog).WithStatusSubresource(catalog).Build()}

		key := client.ObjectKeyFromObject(catalog)
		g.Expect(r.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})).To(BeZero())

		g.Expect(r.Client.Get(t.Context(), key, catalog)).To(Succeed())
		g.Expect(meta.IsStatusConditionFalse(catalog.Status.Conditions, inplacev1.StalledCondition)).To(Equal(says), namespace)
		g.Expect(meta.FindStatusCondition(catalog.Status.Conditions, inplacev1.ValidCondition)).NotTo(BeNil(), namespace)
	}
}
