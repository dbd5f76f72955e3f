package plan_test

import (
	"slices"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func unfinished(m plan.Machine) plan.Machine {
	m.Unfinished = true
	return m
}

func TestAFailedHopIsNeitherUndoneNorPassedOver(t *testing.T) {
	request := plan.Request{Target: v("1.34.3"), Via: []version.Version{v("1.33.4")}, DeclareBefore: true}
	for name, test := range map[string]struct {
		pools []plan.Pool
		want  []string
	}{
		"the control plane does not go back to its last stop": {
			[]plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.34.3"), unfinished(machine("cp2", "1.33.4", "1.33.4")), machine("cp3", "1.33.4", "1.33.4"))},
			[]string{"cp from v1.33.4: cp2 cp3"},
		},
		"a worker that failed while catching up goes before the control plane": {
			[]plan.Pool{controlPlane(at("1.33.4", "cp1")...), workers("a", "1.33.4", unfinished(machine("a1", "1.33.4", "1.33.4")))},
			[]string{"a from v1.33.4: a1", "cp from v1.33.4: cp1", "a from v1.33.4: a1"},
		},
	} {
		if got := lines(request.Plan(test.pools)); !slices.Equal(got, test.want) {
			t.Errorf("%s: the plan is %q", name, got)
		}
	}
}

func TestInLockstepWorkersFollowAPatchToo(t *testing.T) {
	pools := []plan.Pool{controlPlane(at("1.33.4", "cp1")...), workers("a", "1.33.4", at("1.33.4", "a1")...)}
	got := lines(plan.Request{Target: v("1.34.3"), Via: []version.Version{v("1.33.9")}, Lockstep: true, DeclareBefore: true}.Plan(pools))
	if !slices.Equal(got, []string{"cp from v1.33.4: cp1", "a from v1.33.4: a1", "cp from v1.33.9: cp1", "a from v1.33.9: a1"}) {
		t.Errorf("the plan is %q", got)
	}
}

func TestAControlPlaneThatIsLeftOutIsSaidToBe(t *testing.T) {
	pools := []plan.Pool{controlPlane(at("1.33.4", "cp1")...), workers("a", "1.33.4", at("1.33.4", "a1")...)}
	if got := lines(plan.Request{Target: v("1.33.9"), Pools: []string{"a"}}.Plan(pools)); !slices.Equal(got, []string{"a from v1.33.4: a1", "Warning LeftBehind cp"}) {
		t.Errorf("the plan is %q", got)
	}
}
