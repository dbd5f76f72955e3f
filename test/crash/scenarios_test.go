package crash

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

var scenarios = map[string]scenario{
	"upgrade": {
		controlPlanes: 3, workers: 2, etcdLeader: "cp1",

		phase: inplacev1.ClusterUpgradeSucceeded, reason: "Succeeded",
		kubeadmRuns:  map[string]int{"cp1": 1, "cp2": 1, "cp3": 1, "w1": 1, "w2": 1},
		upgraded:     []string{"cp1", "cp2", "cp3", "w1", "w2"},
		controlPlane: newVersion, workersAt: newVersion,
	},

	"workers that declare before": {
		controlPlanes: 1, workers: 1, policy: inplacev1.UpgradePolicySpec{Workers: inplacev1.WorkersPolicy{Declare: inplacev1.DeclareBefore}},
		departs: func(w *world) bool { return w.controlPlane().Spec.Version == newVersion },
		user: []reaction{{
			when: cordoned("w1"),
			do: func(w *world) {
				w.forbid(w.deployment().Spec.Template.Spec.Version != newVersion, "a worker was started before its pool declared the version")
			},
		}},

		phase: inplacev1.ClusterUpgradeSucceeded, reason: "Succeeded",
		kubeadmRuns:  map[string]int{"cp1": 1, "w1": 1},
		upgraded:     []string{"cp1", "w1"},
		controlPlane: newVersion, workersAt: newVersion,
	},

	"two minors, with a worker that catches up between them": {
		controlPlanes: 1, workers: 1, controlPlaneFrom: "v1.34.3", workersFrom: "v1.32.3",
		departs: func(w *world) bool { return w.nodes["cp1"].version == oldVersion },

		phase: inplacev1.ClusterUpgradeSucceeded, reason: "Succeeded",
		kubeadmRuns:  map[string]int{"cp1": 2, "w1": 2},
		upgraded:     []string{"cp1", "w1"},
		controlPlane: newVersion, workersAt: newVersion,
	},

	"two workers at once, with hooks": {
		controlPlanes: 1, workers: 2,
		policy: inplacev1.UpgradePolicySpec{
			Workers: inplacev1.WorkersPolicy{Pace: inplacev1.Pace{MaxUnavailable: new(intstr.FromInt32(2))}},
			Hooks:   []inplacev1.Hook{script("before", inplacev1.BeforeMachine, demo), script("after", inplacev1.AfterMachine, demo)},
		},
		departs: func(w *world) bool {
			return w.controlPlane().Spec.Version == newVersion && !w.guarded() && w.deployment().Spec.Template.Spec.Version != newVersion
		},

		phase: inplacev1.ClusterUpgradeSucceeded, reason: "Succeeded",
		kubeadmRuns:  map[string]int{"cp1": 1, "w1": 1, "w2": 1},
		scripts:      map[string]string{"w1": "before after", "w2": "before after"},
		upgraded:     []string{"cp1", "w1", "w2"},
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

	"cancel while a worker is upgraded": {
		controlPlanes: 1, workers: 2,
		departs: func(w *world) bool { return w.nodes["w1"].version == newVersion },
		user: []reaction{{
			when: func(w *world) bool { return w.machineUpgrade("w1").Status.Phase == inplacev1.MachineUpgradeUpgrading },
			do:   func(w *world) { w.annotate(nil) },
		}},

		phase: inplacev1.ClusterUpgradeCancelled, reason: "Cancelled",
		kubeadmRuns:  map[string]int{"cp1": 1, "w1": 1},
		upgraded:     []string{"cp1", "w1"},
		controlPlane: newVersion, workersAt: oldVersion,
	},

	"retry after a rollback": {
		controlPlanes: 1, workers: 1, flaws: map[string]flaw{"cp1": kubeletFails},
		departs: func(w *world) bool { return w.nodes["cp1"].kubeadmRuns > 0 && w.nodes["cp1"].version == oldVersion },
		user: []reaction{{
			when: func(w *world) bool {
				return stalled(w) && strings.Contains(w.upgrade().Status.Message, "rolled back") && !w.guarded()
			},
			do: func(w *world) {
				w.forbid(cordoned("cp1")(w), "the rolled-back node is still cordoned")
				w.forbid(!strings.Contains(w.kubeadmConfig(), oldGate), "the Cluster was released without its feature gate")
				w.changeNode("cp1", func(n *node) { n.flaw = sound })
				must(w.management.delete(keyOf(w.machineUpgrade("cp1")), nil))
			},
		}},

		phase: inplacev1.ClusterUpgradeSucceeded, reason: "Succeeded",
		kubeadmRuns:  map[string]int{"cp1": 2, "w1": 1},
		upgraded:     []string{"cp1", "w1"},
		controlPlane: newVersion, workersAt: newVersion,
	},

	"abandon after a node has died": {
		controlPlanes: 3, workers: 1, flaws: map[string]flaw{"cp2": diesForGood},
		departs: func(w *world) bool { return w.nodes["cp2"].dead },
		user: []reaction{{
			when: func(w *world) bool { return w.nodes["cp2"].dead && stalled(w) },
			do: func(w *world) {
				edit(w.management, w.upgrade(), func(u *inplacev1.ClusterUpgrade) { u.Spec.Abandon = demo })
			},
		}},

		phase: inplacev1.ClusterUpgradeCancelled, reason: "Abandoned",
		kubeadmRuns: map[string]int{"cp1": 1, "cp2": 1},
		upgraded:    []string{"cp1"}, replaced: []string{"cp2", "cp3"},
		controlPlane: newVersion, workersAt: oldVersion,
	},
}

// script returns a hook whose script is its name, for one MachineDeployment or, with "", for every pool.
func script(name string, at inplacev1.HookPoint, pool string) inplacev1.Hook {
	hook := inplacev1.Hook{Name: name, Point: at, Script: name}
	if pool != "" {
		hook.PoolSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool}}
	}
	return hook
}

func stalled(w *world) bool { return w.upgrade().Status.Phase == inplacev1.ClusterUpgradeStalled }

func cordoned(node string) func(*world) bool {
	return func(w *world) bool { return named[*corev1.Node](w.workload, node).Spec.Unschedulable }
}
