package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

var v = version.MustParse

func machine(name, declared string, running ...string) plan.Machine {
	m := plan.Machine{Name: name, Declared: v(declared)}
	for _, text := range running {
		m.Running = append(m.Running, v(text))
	}
	return m
}

func at(text string, names ...string) (machines []plan.Machine) {
	for _, name := range names {
		machines = append(machines, machine(name, text, text))
	}
	return machines
}

func controlPlane(machines ...plan.Machine) plan.Pool {
	return plan.Pool{ID: "cp", Role: plan.ControlPlane, Declared: v("1.33.4"), Machines: machines}
}

func workers(id, declared string, machines ...plan.Machine) plan.Pool {
	return plan.Pool{ID: id, Role: plan.Worker, Declared: v(declared), Machines: machines}
}

func lines(p plan.Plan) (lines []string) {
	for _, hop := range p.Hops {
		lines = append(lines, fmt.Sprintf("%s from %s: %s", hop.Pool, hop.From, strings.Join(hop.Machines, " ")))
	}
	for _, finding := range p.Findings {
		lines = append(lines, fmt.Sprintf("%s %s %s", finding.Severity, finding.Check, finding.Object))
	}
	return lines
}

func TestPlans(t *testing.T) {
	unfinished := machine("cp3", "1.33.4", "1.33.5")
	unfinished.Unfinished = true

	for name, test := range map[string]struct {
		pools  []plan.Pool
		target string
		want   []string
	}{
		"the control plane goes first, then pools and machines by name": {
			[]plan.Pool{workers("b", "1.33.4", at("1.33.4", "b2", "b1")...), workers("a", "1.33.4", at("1.33.4", "a1")...), controlPlane(at("1.33.4", "cp1")...)},
			"1.33.5", []string{"cp from v1.33.4: cp1", "a from v1.33.4: a1", "b from v1.33.4: b1 b2"},
		},
		"a minor warns that workers are frozen": {
			[]plan.Pool{controlPlane(at("1.33.4", "cp1")...), workers("a", "1.33.4", at("1.33.4", "a1")...)},
			"1.34.3", []string{"cp from v1.33.4: cp1", "a from v1.33.4: a1", "Warning PoolFrozen a"},
		},
		"the running version needs nothing": {
			[]plan.Pool{controlPlane(at("1.33.4", "cp1")...), workers("a", "1.33.4")},
			"1.33.4", nil,
		},
		"a machine at the target is left alone, and still handed back": {
			[]plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.33.5"))},
			"1.33.5", []string{"cp from v1.33.4: "},
		},
		"what a machine runs counts, not what it declares": {
			[]plan.Pool{workers("a", "1.33.5", machine("a1", "1.33.5", "1.33.4"))},
			"1.33.5", []string{"a from v1.33.4: a1"},
		},
		"a machine whose versions are unknown is not taken for done": {
			[]plan.Pool{workers("a", "1.33.5", machine("a1", "1.33.5"))},
			"1.33.5", []string{"a from v1.33.5: a1"},
		},
		"half-upgraded machines go first": {
			[]plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.33.4"), machine("cp2", "1.33.4", "1.33.4", "1.33.5"), unfinished)},
			"1.33.5", []string{"cp from v1.33.4: cp2 cp3 cp1"},
		},
		"an empty pool is handed back, even across minors": {
			[]plan.Pool{workers("a", "1.31.0")},
			"1.34.3", []string{"a from v1.31.0: ", "Warning PoolFrozen a"},
		},
		"an earlier patch is a downgrade": {
			[]plan.Pool{controlPlane(at("1.33.4", "cp1")...)},
			"1.33.2", []string{"Error Downgrade cp"},
		},
		"one newer component makes it a downgrade": {
			[]plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.33.4", "1.34.3"))},
			"1.34.0", []string{"Error Downgrade cp"},
		},
		"so does a vendor's later build beside the plain release": {
			[]plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.33.4-eks-2"))},
			"1.33.4-eks-1", []string{"Error Downgrade cp"},
		},
		"workers skip a minor": {
			[]plan.Pool{controlPlane(at("1.33.4", "cp1")...), workers("a", "1.32.3", at("1.32.3", "a1")...)},
			"1.34.3", []string{"cp from v1.33.4: cp1", "a from v1.32.3: a1", "Warning PoolFrozen a"},
		},
		"no major is skipped": {
			[]plan.Pool{controlPlane(at("1.33.4", "cp1")...)},
			"2.0.0", []string{"Error VersionSkew cp"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, lines(plan.New(test.pools, v(test.target)))); diff != "" {
				t.Errorf("plan (-want +got):\n%s", diff)
			}
		})
	}
}

func TestOnlyAnEarlierPatchIsADowngradeThatCanBeAllowed(t *testing.T) {
	pools := []plan.Pool{controlPlane(at("1.33.4", "cp1")...)}
	for target, want := range map[string]string{"1.33.2": "cp from v1.33.4: cp1", "1.32.9": "Error Downgrade cp"} {
		if got := lines(plan.Request{Target: v(target), AllowDowngrade: true}.Plan(pools)); len(got) != 1 || got[0] != want {
			t.Errorf("the plan to %s is %q, want %q", target, got, want)
		}
	}
}

func TestAHopThatSomebodyLeftOpenIsFinishedFirst(t *testing.T) {
	pools := []plan.Pool{controlPlane(machine("cp1", "1.33.4", "1.33.4"), machine("cp2", "1.33.4", "1.33.4", "1.34.3"), machine("cp3", "1.33.4", "1.34.3"))}
	if got := lines(plan.New(pools, v("1.34.3"))); !slices.Equal(got, []string{"cp from v1.33.4: cp2 cp1"}) {
		t.Errorf("the plan is %q", got)
	}
	if got := lines(plan.New(pools, v("1.35.0"))); !slices.Equal(got, []string{"cp from v1.33.4: cp2 cp1", "cp from v1.34.3: cp1 cp2 cp3"}) {
		t.Errorf("the plan beyond it is %q", got)
	}
}

func TestTheHolderOfAVirtualIPGoesLast(t *testing.T) {
	machines := at("1.33.4", "cp1", "cp2", "cp3")
	machines[0].Last = true
	if got := lines(plan.New([]plan.Pool{controlPlane(machines...)}, v("1.34.3"))); !slices.Equal(got, []string{"cp from v1.33.4: cp2 cp3 cp1"}) {
		t.Errorf("the plan is %q", got)
	}
}

func TestEtcdsLeaderGoesLastButForTheHolderOfAVirtualIP(t *testing.T) {
	for want, change := range map[string]func(machines []plan.Machine){
		"cp2 cp3 cp1": func(m []plan.Machine) { m[0].LeadsEtcd = true },
		"cp3 cp2 cp1": func(m []plan.Machine) { m[0].Last, m[1].LeadsEtcd = true, true },
		"cp1 cp3 cp2": func(m []plan.Machine) { m[1].Last, m[1].LeadsEtcd = true, true },
		"cp2 cp1 cp3": func(m []plan.Machine) { m[1].LeadsEtcd, m[1].Unfinished = true, true },
	} {
		machines := at("1.33.4", "cp1", "cp2", "cp3")
		change(machines)
		if got := lines(plan.New([]plan.Pool{controlPlane(machines...)}, v("1.34.3"))); !slices.Equal(got, []string{"cp from v1.33.4: " + want}) {
			t.Errorf("the plan is %q, want %s", got, want)
		}
	}
}

// A manager that has died plans again from what it sees, so that must be the rest of the first plan.
func TestPlanningAgainGivesTheRest(t *testing.T) {
	target := v("1.34.3")
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var pools []plan.Pool
		for i := range 1 + random.IntN(4) {
			pool := workers(fmt.Sprint("pool", 9-i), "1.33.4")
			if i == 0 {
				pool.Role = plan.ControlPlane
			}
			for j := range random.IntN(5) {
				choices := []string{"1.33.4", "1.34.0", "1.34.3"}
				pool.Machines = append(pool.Machines, machine(fmt.Sprint(pool.ID, "-", j), "1.33.4", choices[random.IntN(3)], choices[random.IntN(3)]))
			}
			pools = append(pools, pool)
		}

		for rest := steps(plan.New(pools, target)); len(rest) > 0; {
			carryOut(pools, rest[0], target)
			rest = rest[1:]
			if again := steps(plan.New(pools, target)); !slices.Equal(again, rest) {
				t.Fatalf("seed %d: planned %v, and then %v", seed, rest, again)
			}
		}
	}
}

// steps lists each hop's machines, and then its pool for the hand-back.
func steps(p plan.Plan) (steps []string) {
	for _, hop := range p.Hops {
		steps = append(append(steps, hop.Machines...), hop.Pool)
	}
	return steps
}

func carryOut(pools []plan.Pool, step string, target version.Version) {
	for i := range pools {
		if pools[i].ID == step {
			pools[i].Declared = target
		}
		for j := range pools[i].Machines {
			if m := &pools[i].Machines[j]; m.Name == step {
				m.Running = []version.Version{target}
			} else if pools[i].ID == step {
				m.Declared = target
			}
		}
	}
}
