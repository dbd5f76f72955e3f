package upgradepolicy

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestTheConditionFollowsTheSpecAndIsWrittenOnlyThen(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(inplacev1.AddToScheme(scheme)).To(Succeed())
	object := &inplacev1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "nightly"}}
	object.Spec.Windows = []inplacev1.Window{{Schedule: "0 2 * * *", Duration: metav1.Duration{Duration: time.Hour}, TimeZone: "Europe/Atlantis"}}
	r := &Reconciler{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(object).WithStatusSubresource(object).Build()}
	reconcile := func() metav1.Condition {
		key := client.ObjectKeyFromObject(object)
		g.Expect(r.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})).To(BeZero())
		g.Expect(r.Client.Get(t.Context(), key, object)).To(Succeed())
		return object.Status.Conditions[0]
	}

	g.Expect(reconcile()).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", HavePrefix("UpgradePolicy/nightly: spec.windows[0].timeZone"))))
	written := object.ResourceVersion
	reconcile()
	g.Expect(object.ResourceVersion).To(Equal(written))

	object.Spec.Windows[0].TimeZone = "Europe/Berlin"
	g.Expect(r.Client.Update(t.Context(), object)).To(Succeed())
	g.Expect(reconcile().Status).To(Equal(metav1.ConditionTrue))
}

func TestAHugeMistakeStillFitsTheCondition(t *testing.T) {
	object := &inplacev1.UpgradePolicy{}
	object.Spec.ClusterSelector.MatchLabels = map[string]string{"site": strings.Repeat("é", 40_000)}
	message := validity(object).Message
	NewWithT(t).Expect(len(message)).To(BeNumerically("<", 1024))
	NewWithT(t).Expect(message).To(And(ContainSubstring("spec.clusterSelector"), HaveSuffix("Correct it.")))
}
