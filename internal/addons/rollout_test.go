package addons

import (
	"strings"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

func TestWhenAnAddOnHasRolledOut(t *testing.T) {
	type pods = []workload.AddOnPod
	var (
		fresh    = workload.AddOnPod{Name: "fresh", Node: "a", Image: "new"}
		old      = workload.AddOnPod{Name: "old", Node: "b", Image: "old"}
		leaving  = workload.AddOnPod{Name: "leaving", Node: "b", Image: "old", Leaving: true}
		crashing = workload.AddOnPod{Name: "crashing", Node: "b", Image: "new", Trouble: "is in CrashLoopBackOff"}
		homeless = workload.AddOnPod{Name: "homeless", Image: "new", Trouble: "cannot be scheduled"}
		lost     = workload.AddOnPod{Name: "lost", Node: "dead", Image: "old", Leaving: true, Trouble: "is not Ready"}
	)
	for name, tc := range map[string]struct {
		addOn           workload.AddOn
		awaited, warned string
	}{
		"by its controller's count":  {addOn: workload.AddOn{Desired: 2, RolledOut: true}},
		"not yet seen":               {addOn: workload.AddOn{Desired: 1, Unnoticed: true, Pods: pods{fresh}}, awaited: "yet to see"},
		"half way":                   {addOn: workload.AddOn{Desired: 2, Pods: pods{fresh, old}}, awaited: "1 of 2 pods run new, and Pod kube-system/old still runs old"},
		"between two pods":           {addOn: workload.AddOn{Desired: 2, Pods: pods{fresh, leaving}}, awaited: "1 of 2"},
		"only its exit is left":      {addOn: workload.AddOn{Desired: 1, Pods: pods{fresh, leaving}}},
		"a new pod fails":            {addOn: workload.AddOn{Desired: 2, Pods: pods{old, crashing}}, awaited: "Pod kube-system/crashing is in CrashLoopBackOff"},
		"no room for every replica":  {addOn: workload.AddOn{Desired: 2, Pods: pods{fresh, homeless}}},
		"no room for any":            {addOn: workload.AddOn{Desired: 2, Pods: pods{old, homeless}}, awaited: "cannot be scheduled"},
		"a dead node is left":        {addOn: workload.AddOn{Desired: 2, MaxUnavailable: 1, Pods: pods{fresh, lost}}},
		"it has the only pod":        {addOn: workload.AddOn{Desired: 1, Pods: pods{lost}}, awaited: "0 of 1"},
		"it stops a DaemonSet":       {addOn: workload.AddOn{Desired: 3, MaxUnavailable: 1, Pods: pods{fresh, old, lost}}, warned: "while nodes are down"},
		"unless that has room":       {addOn: workload.AddOn{Desired: 3, MaxUnavailable: 2, Pods: pods{fresh, old, lost}}, awaited: "still runs old"},
		"it excuses no other node":   {addOn: workload.AddOn{Desired: 3, MaxUnavailable: 1, Pods: pods{crashing, old, lost}}, awaited: "CrashLoopBackOff"},
		"its owner rolls it by hand": {addOn: workload.AddOn{Desired: 1, Frozen: "is paused", Pods: pods{old}}, warned: "is paused"},
	} {
		tc.addOn.Image = "new"
		got, warned := Judge(tc.addOn, func(node string) bool { return node == "dead" }), ""
		for _, warning := range got.Warnings {
			warned += warning.Message
		}
		for _, pair := range [][2]string{{got.Awaited, tc.awaited}, {warned, tc.warned}} {
			if !strings.Contains(pair[0], pair[1]) || (pair[1] == "" && pair[0] != "") {
				t.Errorf("%s: got %q, want %q", name, pair[0], pair[1])
			}
		}
	}
}
