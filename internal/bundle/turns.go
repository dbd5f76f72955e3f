package bundle

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
)

// turn is what a MachineUpgrade says of whether its node is worth reading.
type turn struct {
	machine, policy string

	// calm is 0 for trouble, 1 for a Machine in flight and 2 for any other.
	calm  int
	since int64
}

func (t turn) compare(other turn) int {
	return cmp.Or(cmp.Compare(t.calm, other.calm), cmp.Compare(other.since, t.since), cmp.Compare(t.machine, other.machine))
}

// turns has the most telling turn of each Machine.
type turns map[string]turn

func (all turns) consider(o object) {
	var m inplacev1.MachineUpgrade
	if o.GetKind() != "MachineUpgrade" || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &m) != nil {
		return
	}
	t := turn{machine: m.Spec.MachineName, policy: m.Spec.Policy, calm: 2, since: m.Status.PhaseSince.Unix()}
	if m.Status.Phase == inplacev1.MachineUpgradeFailed || meta.IsStatusConditionTrue(m.Status.Conditions, inplacev1.StalledCondition) {
		t.calm = 0
	} else if machineupgrades.InFlight(&m) {
		t.calm = 1
	}
	if before, found := all[t.machine]; !found || t.compare(before) < 0 {
		all[t.machine] = t
	}
}

// ranked returns them with the most telling first.
func (all turns) ranked() []turn { return slices.SortedFunc(maps.Values(all), turn.compare) }
