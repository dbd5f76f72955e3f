package clusterupgrade

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/event"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/index"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

func TestOnlyTheStepsThatNobodySeesWakeNoUpgrade(t *testing.T) {
	atStep := func(m *inplacev1.MachineUpgrade, step string) {
		m.Status.Step, m.Status.Log = step, append(m.Status.Log, step)
		outcome.Working("Upgrading", "at "+step, outcome.NoTimer).SetConditions(m)
	}
	flying := func(cluster, name string) *inplacev1.MachineUpgrade {
		m := &inplacev1.MachineUpgrade{Spec: inplacev1.MachineUpgradeSpec{ClusterName: cluster, MachineName: name, Goal: inplacev1.GoalUpgrade}}
		m.Name, m.Status.Phase = name, inplacev1.MachineUpgradeUpgrading
		atStep(m, "BackUp")
		return m
	}
	first, second, elsewhere := flying("a", "w1"), flying("a", "w2"), flying("b", "w3")
	scheme := runtime.NewScheme()
	NewWithT(t).Expect(inplacev1.AddToScheme(scheme)).To(Succeed())
	r := &Reconciler{cached: fake.NewClientBuilder().WithScheme(scheme).WithObjects(first, second, elsewhere).
		WithIndex(index.InFlight.Kind, index.InFlight.Field, index.InFlight.Extract).Build()}

	for _, test := range []struct {
		name string
		of   *inplacev1.MachineUpgrade
		also func(*inplacev1.MachineUpgrade)
		want bool
	}{
		{name: "a step of the second machine", of: second},
		{name: "of the first", of: first, want: true},
		{name: "of another cluster's", of: elsewhere, want: true},
		{"a new phase", second, func(m *inplacev1.MachineUpgrade) { m.Status.Phase = inplacev1.MachineUpgradeVerifying }, true},
		{"a change to the node", second, func(m *inplacev1.MachineUpgrade) { m.Status.NodeChanged = true }, true},
		{"a new goal", second, func(m *inplacev1.MachineUpgrade) { m.Generation++ }, true},
		{"a stall", second, func(m *inplacev1.MachineUpgrade) { outcome.Stalled("Upgrading", "stuck").SetConditions(m) }, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			after := test.of.DeepCopy()
			if atStep(after, "Kubeadm"); test.also != nil {
				test.also(after)
			}
			NewWithT(t).Expect(r.isNews(event.UpdateEvent{ObjectOld: test.of, ObjectNew: after})).To(Equal(test.want))
		})
	}
}
