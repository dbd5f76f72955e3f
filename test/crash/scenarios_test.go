package crash

import (
	corev1 "k8s.io/api/core/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

var scenarios = map[string]scenario{
	"upgrade": {
		controlPlanes: 3, workers: 2,

		phase: inplacev1.ClusterUpgradeSucceeded, reason: "Succeeded",
		kubeadmRuns:  map[string]int{"cp1": 1, "cp2": 1, "cp3": 1, "w1": 1, "w2": 1},
		upgraded:     []string{"cp1", "cp2", "cp3", "w1", "w2"},
		controlPlane: newVersion, workersAt: newVersion,
	},

	"cancel among the workers": {
		controlPlanes: 1, workers: 2,
		departs: func(w *world) bool { return w.machineUpgrade("w1").Status.Phase == inplacev1.MachineUpgradeSucceeded },
		user:    []reaction{{when: cordoned("w2"), do: func(w *world) { w.annotate(nil) }}},

		phase: inplacev1.ClusterUpgradeCancelled, reason: "Cancelled",
		kubeadmRuns:  map[string]int{"cp1": 1, "w1": 1},
		upgraded:     []string{"cp1", "w1"},
		controlPlane: newVersion, workersAt: oldVersion,
	},
}

func cordoned(node string) func(*world) bool {
	return func(w *world) bool { return named[*corev1.Node](w.workload, node).Spec.Unschedulable }
}
