package capi

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestWhichMachinesAreAsleep(t *testing.T) {
	const s, never = time.Second, -time.Hour
	since := time.Unix(1e9, 0).UTC()
	for name, test := range map[string]struct {
		paused     bool
		shows      metav1.ConditionStatus
		owner      string
		woken, now time.Duration
		want       bool
	}{
		"one that has missed the pause":         {true, metav1.ConditionFalse, "KubeadmControlPlane", never, 5 * s, true},
		"or its end":                            {false, metav1.ConditionTrue, "KubeadmControlPlane", never, 5 * s, true},
		"with no owner too":                     {false, metav1.ConditionTrue, "", never, 5 * s, true},
		"but not before it has had its time":    {true, metav1.ConditionFalse, "KubeadmControlPlane", never, 2 * s, false},
		"nor one that has followed":             {true, metav1.ConditionTrue, "KubeadmControlPlane", never, 5 * s, false},
		"nor one that its MachineSet will wake": {true, metav1.ConditionFalse, "MachineSet", never, 5 * s, false},
		"one that was woken is left for a time": {true, metav1.ConditionFalse, "KubeadmControlPlane", 20 * s, 39 * s, false},
		"which doubles":                         {true, metav1.ConditionFalse, "KubeadmControlPlane", 20 * s, 41 * s, true},
	} {
		cluster, machine := &clusterv1.Cluster{}, &clusterv1.Machine{}
		cluster.Spec.Paused = &test.paused
		annotate(cluster, inplacev1.HoldSinceAnnotation, since.Format(time.RFC3339))
		annotate(machine, inplacev1.WakeAnnotation, since.Add(test.woken).Format(time.RFC3339))
		machine.Status.Conditions = []metav1.Condition{{Type: clusterv1.PausedCondition, Status: test.shows}}
		if test.owner != "" {
			machine.OwnerReferences = []metav1.OwnerReference{{Kind: test.owner, Controller: new(true)}}
		}
		snapshot := &Snapshot{Cluster: cluster, Machines: []*clusterv1.Machine{machine}}
		if asleep := snapshot.Asleep(since.Add(test.now)); (len(asleep) > 0) != test.want {
			t.Errorf("%s: asleep are %q", name, asleep)
		}
	}
}
