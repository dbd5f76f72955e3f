package plan_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

func due(machines ...plan.Machine) []plan.Machine {
	for i := range machines {
		machines[i].Due = true
	}
	return machines
}

func TestWhatIsDueTakesAHop(t *testing.T) {
	settled := controlPlane(at("1.33.4", "cp1", "cp2")...)
	renamed := settled
	renamed.Due = true
	expired := controlPlane(due(at("1.33.4", "cp1", "cp2", "cp3")...)...)
	expired.Machines[2].First, expired.Machines[0].Last = true, true
	older := workers("md", "1.32.3", append(at("1.32.3", "w1"), due(at("1.32.3", "w2")...)...)...)

	for name, test := range map[string]struct {
		request plan.Request
		pools   []plan.Pool
		want    []string
	}{
		"with no change of version":   {plan.Request{Target: v("1.33.4")}, []plan.Pool{controlPlane(append(at("1.33.4", "cp1"), due(at("1.33.4", "cp2")...)...)...)}, []string{"cp from v1.33.4: cp2"}},
		"even with no machine":        {plan.Request{Target: v("1.33.4")}, []plan.Pool{renamed}, []string{"cp from v1.33.4: "}},
		"what is out of order, first": {plan.Request{Target: v("1.33.4")}, []plan.Pool{expired}, []string{"cp from v1.33.4: cp3 cp2 cp1"}},
		"and no second turn":          {plan.Request{Target: v("1.33.5")}, []plan.Pool{controlPlane(due(at("1.33.4", "cp1")...)...)}, []string{"cp from v1.33.4: cp1"}},

		"a pool that lags is maintained where it is": {plan.Request{Target: v("1.32.3"), Pools: []string{"md"}, KeepsVersions: true}, []plan.Pool{settled, older}, []string{"md from v1.32.3: w2"}},
		"and is never upgraded by that":              {plan.Request{Target: v("1.33.4"), KeepsVersions: true}, []plan.Pool{settled, older}, []string{"Error VersionDiffers md"}},
		"nor is a machine whose version is not known": {
			plan.Request{Target: v("1.33.4"), KeepsVersions: true}, []plan.Pool{controlPlane(machine("cp1", "1.33.4"))}, []string{"Wait NodeUnhealthy Machine/cp1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, lines(test.request.Plan(test.pools))); diff != "" {
				t.Error(diff)
			}
		})
	}
}
