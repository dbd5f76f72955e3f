package crash

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
)

// A fleet multiplies each write for a worker by thousands. Its event is not among these, and no step takes any time.
func TestAWorkerCostsFewWrites(t *testing.T) {
	const budget = 20
	ofWorker := regexp.MustCompile(`^\w+ (Machine|MachineUpgrade|Node)/w2\b`)
	var writes []string
	for _, p := range discover(t, scenarios["upgrade"]) {
		if ofWorker.MatchString(p.write) {
			writes = append(writes, p.write)
		}
	}
	if len(writes) != budget {
		t.Errorf("a worker costs %d writes, want %d:\n%s", len(writes), budget, strings.Join(writes, "\n"))
	}
}

// An earlier release gave a Machine its turn without the finalizer.
func TestNoMachineIsShieldedWithoutTheFinalizer(t *testing.T) {
	s := scenarios["upgrade"]
	s.user = []reaction{{
		when: func(w *world) bool { return w.machineUpgrade("w1").Spec.Goal == inplacev1.GoalDrain },
		do: func(w *world) {
			edit(w.management, w.machineUpgrade("w1"), func(m *inplacev1.MachineUpgrade) {
				m.Finalizers = nil
				capi.SetBlocksMove(m, false)
			})
		},
	}, {
		when: func(w *world) bool { return capi.Marked(named[*clusterv1.Machine](w.management, "w1")) },
		do: func(w *world) {
			m := w.machineUpgrade("w1")
			w.forbid(!finalizer.On(m) || !capi.BlocksMove(m), "w1 is shielded, and its MachineUpgrade may be deleted or moved")
		},
	}}
	synctest.Test(t, func(t *testing.T) {
		r := begin(t, s)
		r.play(startManager(t.Context(), r.world, r.send))
		r.expectEnd()
	})
}
