package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func versions(texts string) (all []version.Version) {
	for text := range strings.FieldsSeq(texts) {
		all = append(all, v(text))
	}
	return all
}

// site has one control-plane machine.
func site(text string, pools ...plan.Pool) []plan.Pool {
	return append(pools, plan.Pool{ID: "cp", Role: plan.ControlPlane, Declared: v(text), Machines: at(text, "cp1")})
}

func uniform(id, text string, names ...string) plan.Pool {
	return workers(id, text, at(text, names...)...)
}

// way gives the hops, and the findings other than the warning that every minor brings.
func way(p plan.Plan) string {
	var parts []string
	for _, hop := range p.Hops {
		parts = append(parts, fmt.Sprint(hop.Pool, " ", hop.To, " ", hop.Machines))
	}
	for _, finding := range p.Findings {
		if finding.Check != "PoolFrozen" {
			parts = append(parts, fmt.Sprintf("%s %s %s", finding.Severity, finding.Check, finding.Object))
		}
	}
	return strings.Join(parts, ", ")
}

func TestPaths(t *testing.T) {
	type request = plan.Request
	var (
		stops    = versions("1.33.4 1.31.4 1.32.3")
		at30     = site("1.30.3", uniform("a", "1.30.3", "a1"))
		at33     = site("1.33.4", uniform("MachineDeployment/a", "1.33.4", "a1", "a2"), uniform("b", "1.33.4", "b1"))
		halfOpen = []plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.33.4"), machine("cp2", "1.33.4", "1.34.1")), uniform("a", "1.31.4", "a1")}
	)
	for name, test := range map[string]struct {
		pools   []plan.Pool
		target  string
		request request
		want    string
	}{
		"four minors upgrade a worker twice": {
			at30, "1.34.3", request{Via: stops},
			"cp v1.31.4 [cp1], cp v1.32.3 [cp1], cp v1.33.4 [cp1], a v1.33.4 [a1], cp v1.34.3 [cp1], a v1.34.3 [a1]",
		},
		"three upgrade it once": {at30, "1.33.4", request{Via: stops[1:]}, "cp v1.31.4 [cp1], cp v1.32.3 [cp1], cp v1.33.4 [cp1], a v1.33.4 [a1]"},
		"every minor, on request": {
			at30, "1.32.3", request{Via: stops[1:2], EveryMinor: true}, "cp v1.31.4 [cp1], a v1.31.4 [a1], cp v1.32.3 [cp1], a v1.32.3 [a1]",
		},
		"only the workers at the limit go first": {
			site("1.33.4", workers("a", "1.30.3", machine("a1", "1.30.3", "1.30.3"), machine("a2", "1.31.4", "1.31.4")), uniform("b", "1.31.4", "b1")), "1.34.3", request{},
			"a v1.33.4 [a1], cp v1.34.3 [cp1], a v1.34.3 [a1 a2], b v1.34.3 [b1]",
		},
		"before 1.25 the limit is two minors": {
			site("1.25.9", uniform("a", "1.23.1", "a1"), uniform("b", "1.24.1", "b1")), "1.26.2", request{},
			"a v1.25.9 [a1], cp v1.26.2 [cp1], a v1.26.2 [a1], b v1.26.2 [b1]",
		},
		"a worker that only declares too old a version is not drained for that": {
			site("1.33.4", workers("a", "1.30.3", machine("a1", "1.30.3", "1.32.3"))), "1.34.3", request{}, "cp v1.34.3 [cp1], a v1.34.3 [a1]",
		},
		"one that has caught up is handed back before the control plane goes on": {
			site("1.33.4", workers("a", "1.32.3", machine("a1", "1.32.3", "1.33.4"))), "1.34.3", request{}, "a v1.33.4 [], cp v1.34.3 [cp1], a v1.34.3 [a1]",
		},
		"an empty pool waits for the end": {site("1.33.4", workers("a", "1.28.0")), "1.34.3", request{}, "cp v1.34.3 [cp1], a v1.34.3 []"},

		"a stop may be a patch of the present minor": {site("1.33.4"), "1.34.3", request{Via: versions("1.33.9")}, "cp v1.33.9 [cp1], cp v1.34.3 [cp1]"},
		"stops that have been passed are ignored":    {site("1.33.4"), "1.34.3", request{Via: stops}, "cp v1.34.3 [cp1]"},
		"each missing stop is named":                 {at30, "1.34.3", request{Via: stops[:1]}, "Error VersionSkew cp, Error VersionSkew cp"},
		"no stop lies in the target's minor":         {site("1.33.4"), "1.34.3", request{Via: versions("1.34.1")}, "Error InvalidPath cp"},
		"no minor has two":                           {site("1.32.3"), "1.34.3", request{Via: versions("1.33.1 1.33.4")}, "Error InvalidPath cp"},

		"an open hop goes before workers at the limit": {
			halfOpen, "1.35.0", request{}, "cp v1.34.1 [cp1], a v1.34.1 [a1], cp v1.35.0 [cp1 cp2], a v1.35.0 [a1]",
		},
		"it may end at a later patch": {halfOpen[:1], "1.35.0", request{Via: versions("1.34.3")}, "cp v1.34.3 [cp1 cp2], cp v1.35.0 [cp1 cp2]"},
		"but at no earlier one":       {halfOpen, "1.35.0", request{Via: versions("1.34.0")}, "Error InvalidPath cp"},
		"two open hops are refused":   {[]plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.35.0"))}, "1.35.0", request{}, "Error VersionSkew cp"},

		"the control plane alone": {at33, "1.34.3", request{Pools: []string{"cp"}}, "cp v1.34.3 [cp1], Warning LeftBehind MachineDeployment/a, Warning LeftBehind b"},
		"only within skew":        {at30, "1.34.3", request{Via: stops, Pools: []string{"cp"}}, "Error VersionSkew a"},
		"a pool by its name":      {at33, "1.34.3", request{Pools: []string{"cp", "a"}}, "cp v1.34.3 [cp1], MachineDeployment/a v1.34.3 [a1 a2], Warning LeftBehind b"},
		"workers alone catch up":  {site("1.33.4", uniform("a", "1.30.3", "a1")), "1.33.4", request{Pools: []string{"a"}}, "a v1.33.4 [a1]"},
		"and never overtake":      {at33, "1.34.3", request{Pools: []string{"b"}}, "Error VersionSkew cp"},
		"an unknown pool":         {at33, "1.34.3", request{Pools: []string{"cp", "c"}}, "Error UnknownPool Pool/c"},

		"a skipped worker":         {at33, "1.34.3", request{Skip: []string{"a1"}}, "cp v1.34.3 [cp1], MachineDeployment/a v1.34.3 [a2], b v1.34.3 [b1], Warning LeftBehind Machine/a1"},
		"one beyond skew":          {at30, "1.34.3", request{Via: stops, Skip: []string{"a1"}}, "Error VersionSkew Machine/a1"},
		"only a worker is skipped": {at33, "1.34.3", request{Skip: []string{"cp1", "gone"}}, "Error InvalidSkip Machine/cp1, Error InvalidSkip Machine/gone"},

		"eleven minors": {site("1.23.0"), "1.34.3", request{}, "Error TooManyMinors cp"},
	} {
		t.Run(name, func(t *testing.T) {
			test.request.Target = v(test.target)
			if got := way(test.request.Plan(test.pools)); got != test.want {
				t.Errorf("the plan is\n%s\nwant\n%s", got, test.want)
			}
		})
	}
}

func TestTenMinorsNeedNineStopsAndUpgradeAWorkerFourTimes(t *testing.T) {
	pools, request := site("1.25.0", uniform("a", "1.25.0", "a1")), plan.Request{Target: v("1.35.0")}
	if request.Via = request.MissingStops(pools); len(request.Via) != 9 {
		t.Fatalf("the missing stops are %v", request.Via)
	}
	hops := slices.DeleteFunc(request.Plan(pools).Hops, func(hop plan.Hop) bool { return hop.Role == plan.ControlPlane })
	if got := way(plan.Plan{Hops: hops}); got != "a v1.28.0 [a1], a v1.31.0 [a1], a v1.34.0 [a1], a v1.35.0 [a1]" {
		t.Errorf("the worker's hops are %s", got)
	}
}

func TestOnlyAChangeOfMinorDrains(t *testing.T) {
	pools := site("1.34.3", workers("a", "1.33.4", machine("a1", "1.33.4", "1.33.4"), machine("a2", "1.33.4", "1.34.0"), machine("a3", "1.33.4")))
	if hops := plan.New(pools, v("1.34.3")).Hops; len(hops) != 1 || len(hops[0].Machines) != 3 || hops[0].Drains != 2 {
		t.Errorf("the hops are %+v", hops)
	}
}

func TestPlanningLeavesItsInputAlone(t *testing.T) {
	input := func() ([]plan.Pool, plan.Request) {
		return site("1.30.3", uniform("b", "1.30.3", "b2", "b1"), uniform("a", "1.28.0", "a1")), plan.Request{Target: v("1.34.3"), Via: versions("1.33.4 1.31.4 1.32.3"), DeclareBefore: true}
	}
	pools, request := input()
	request.Plan(pools)
	wantPools, wantRequest := input()
	if diff := cmp.Diff(wantPools, pools) + cmp.Diff(wantRequest, request); diff != "" {
		t.Errorf("planning has changed its input (-before +after):\n%s", diff)
	}
}

// BenchmarkPlan takes the largest cluster over ten minors.
func BenchmarkPlan(b *testing.B) {
	names := make([]string, 4999)
	for i := range names {
		names[i] = fmt.Sprint("worker-", i)
	}
	pools, request := site("1.25.0", uniform("a", "1.25.0", names...)), plan.Request{Target: v("1.35.0")}
	request.Via = request.MissingStops(pools)
	for b.Loop() {
		request.Plan(pools)
	}
}
