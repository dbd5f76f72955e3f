package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// rig is a reporter that has just started on some objects.
type rig struct {
	*WithT
	*reporter
	t        *testing.T
	client   client.Client
	time     *clocktesting.FakePassiveClock
	registry *prometheus.Registry
}

func newRig(t *testing.T, watchFilter string, objects ...client.Object) *rig {
	t.Helper()
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(clusterv1.AddToScheme(scheme)).To(Succeed())
	g.Expect(inplacev1.AddToScheme(scheme)).To(Succeed())
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
	r := &rig{
		WithT: g, t: t, client: c, reporter: newReporter(c, &policy.Resolver{}, watchFilter),
		time: clocktesting.NewFakePassiveClock(noon), registry: prometheus.NewPedanticRegistry(),
	}
	r.clock = r.time
	g.Expect(r.registry.Register(r.reporter)).To(Succeed())
	for _, object := range objects {
		switch object.(type) {
		case *clusterv1.Cluster:
			r.clusterEvents().OnAdd(object, true)
		case *inplacev1.MachineUpgrade:
			r.machineEvents(t.Context()).OnAdd(object, true)
		}
	}
	return r
}

// scrape returns the series whose names contain the text, as "name label label" without the common prefix. A
// histogram gives its count and its sum.
func (r *rig) scrape(text string) map[string]float64 {
	r.t.Helper()
	families, err := r.registry.Gather()
	r.Expect(err).NotTo(HaveOccurred())
	series := map[string]float64{}
	for _, family := range families {
		if !strings.Contains(family.GetName(), text) {
			continue
		}
		for _, metric := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "capi_inplace_")
			for _, label := range metric.GetLabel() {
				name += " " + label.GetValue()
			}
			if histogram := metric.GetHistogram(); histogram != nil {
				series[name+" count"], series[name+" sum"] = float64(histogram.GetSampleCount()), histogram.GetSampleSum()
			} else {
				series[name] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			}
		}
	}
	return series
}

// nonZero is scrape without the series that only wait for their first event.
func (r *rig) nonZero(text string) map[string]float64 {
	r.t.Helper()
	series := r.scrape(text)
	for name, value := range series {
		if value == 0 {
			delete(series, name)
		}
	}
	return series
}

// change delivers the event of an edit, and returns the new state.
func (r *rig) change(before *inplacev1.MachineUpgrade, edit func(*inplacev1.MachineUpgrade)) *inplacev1.MachineUpgrade {
	after := before.DeepCopy()
	after.ResourceVersion += "1"
	edit(after)
	r.machineEvents(r.t.Context()).OnUpdate(before, after)
	return after
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "edge", Name: name, UID: types.UID(name), Labels: map[string]string{}, Annotations: map[string]string{}}
}

func newCluster(name string) *clusterv1.Cluster {
	return &clusterv1.Cluster{ObjectMeta: named(name), Spec: clusterv1.ClusterSpec{
		ControlPlaneRef: clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: name},
	}}
}

func newUpgrade(name, cluster string, phase inplacev1.ClusterUpgradePhase) *inplacev1.ClusterUpgrade {
	upgrade := &inplacev1.ClusterUpgrade{ObjectMeta: named(name), Spec: inplacev1.ClusterUpgradeSpec{ClusterName: cluster}}
	if upgrade.Status.Phase = phase; phase == inplacev1.ClusterUpgradeSucceeded {
		upgrade.Status.FinishedAt = metav1.NewTime(noon)
	}
	return upgrade
}

func stalled(upgrade *inplacev1.ClusterUpgrade, reason string, since time.Time) *inplacev1.ClusterUpgrade {
	upgrade.Status.Phase = inplacev1.ClusterUpgradeStalled
	upgrade.Status.Conditions = []metav1.Condition{{Type: inplacev1.StalledCondition, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.NewTime(since)}}
	return upgrade
}

func newTurn(cluster string, phase inplacev1.MachineUpgradePhase) *inplacev1.MachineUpgrade {
	return &inplacev1.MachineUpgrade{
		ObjectMeta: named(fmt.Sprint(cluster, "-", strings.ToLower(string(phase)), "-turn")),
		Spec:       inplacev1.MachineUpgradeSpec{ClusterName: cluster}, Status: inplacev1.MachineUpgradeStatus{Phase: phase},
	}
}

func fails(reason string, rolledBack bool) func(*inplacev1.MachineUpgrade) {
	return func(m *inplacev1.MachineUpgrade) {
		m.Status.Phase, m.Status.PhaseSince, m.Status.RolledBack = inplacev1.MachineUpgradeFailed, metav1.NewTime(noon.Add(-time.Minute)), rolledBack
		outcome.Stalled(reason, "").SetConditions(m)
	}
}

func unix(t time.Time) float64 { return float64(t.Unix()) }

type series = map[string]float64
