package clusterupgrade

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

func editMachine(name string, edit func(*inplacev1.MachineUpgrade)) change {
	return func(s *situation) { edit(s.machines[name]) }
}

func spent(name string, phase inplacev1.MachineUpgradePhase, d time.Duration) change {
	return editMachine(name, func(m *inplacev1.MachineUpgrade) {
		took := &metav1.Duration{Duration: d}
		m.Status.Timings = append(m.Status.Timings, inplacev1.Timing{Phase: phase, Duration: took}, inplacev1.Timing{Phase: phase, Step: "Only", Duration: took})
	})
}

func took(name string, d time.Duration) change {
	return all(in(inplacev1.MachineUpgradeSucceeded, inplacev1.GoalUpgrade, name), spent(name, inplacev1.MachineUpgradeUpgrading, d))
}

func since(name string, phase inplacev1.MachineUpgradePhase, d time.Duration) change {
	return all(in(phase, inplacev1.GoalUpgrade, name), func(s *situation) {
		s.machines[name].Status.Timings = []inplacev1.Timing{{Phase: phase, StartedAt: metav1.NewMicroTime(s.now.Add(-d))}}
	})
}

func TestTimeLeft(t *testing.T) {
	const s = time.Second
	var (
		fast, stock, worker = summary.UsualTurn(plan.ControlPlane, ""), summary.UsualTurn(plan.ControlPlane, inplacev1.MethodStock), summary.UsualTurn(plan.Worker, "")

		warned   = func(m *inplacev1.MachineUpgrade) { m.Status.Warnings = []inplacev1.Finding{{Check: job.StockMethod}} }
		fellBack = func(m *inplacev1.MachineUpgrade) { m.Status.Method = inplacev1.MethodStock }
		cpDone   = all(took("cp1", 20*s), took("cp2", 20*s))
	)
	for _, test := range []struct {
		name string
		when *situation
		want time.Duration
	}{
		{"at first each role takes its usual time", given(staged), 2*fast + worker},
		{"by the policy's method", given(staged, func(s *situation) { s.method = inplacev1.MethodStock }), 2*stock + worker},
		{"or the one that staging has foretold", given(staged, editMachine("cp2", warned)), fast + stock + worker},
		{"machines are staged together", given(staged, since("cp1", inplacev1.MachineUpgradeStaging, 10*s), since("w1", inplacev1.MachineUpgradeStaging, 4*s)), summary.UsualStaging - 4*s + 2*fast + worker},
		{"the machine in flight has less to go", given(staged, since("cp1", inplacev1.MachineUpgradeUpgrading, 10*s)), 2*fast - 10*s + worker},
		{"but never nothing", given(staged, since("cp1", inplacev1.MachineUpgradeUpgrading, time.Hour)), fast/10 + fast + worker},
		{"a finished machine speaks for its own role", given(staged, took("cp1", 20*s)), 20*s + worker},
		{"and its own method", given(staged, took("cp1", 100*s), editMachine("cp1", fellBack)), fast + worker},
		{"its drain counts", given(staged, took("cp1", 20*s), spent("cp1", inplacev1.MachineUpgradeDraining, 5*s)), 25*s + worker},
		{"its wait for the cluster's health does not", given(staged, took("cp1", 20*s), spent("cp1", inplacev1.MachineUpgradeDrained, time.Hour)), 20*s + worker},
		{"one without timings says nothing", given(staged, in(inplacev1.MachineUpgradeSucceeded, inplacev1.GoalUpgrade, "cp1")), fast + worker},
		{"one slow machine does not throw it", given(staged, cpDone, took("w2", 4*s), took("w3", 6*s), took("w4", time.Hour)), 6 * s},
		{"nobody waits for a clean-up", given(staged, cpDone, since("w1", inplacev1.MachineUpgradeCleaningUp, s)), 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.when.machines["cp1"].Spec.ControlPlane, test.when.machines["cp2"].Spec.ControlPlane = true, true
			if got, want := test.when.timeLeft([]inplacev1.Hop{{HandedBack: true}, {}}), test.want+summary.UsualHandBack; got != want {
				t.Errorf("%s are left, want %s", got, want)
			}
		})
	}
}

func TestTimeLeftFollowsThePace(t *testing.T) {
	const turn = 6 * time.Second
	workers := []string{"w1", "w2", "w3", "w4", "w5", "w6"}
	for _, test := range []struct {
		pace rollout.Pace
		want time.Duration
	}{
		{rollout.Pace{MaxUnavailable: 1}, 5 * turn},
		{rollout.Pace{MaxUnavailable: 3}, 2 * turn},
		{rollout.Pace{MaxUnavailable: 5, Canaries: 1, Soak: time.Hour}, turn},
		{rollout.Pace{MaxUnavailable: 5, Canaries: 2, Soak: time.Hour}, 2*turn + time.Hour},
	} {
		s := given(staged, in(inplacev1.MachineUpgradeStaged, inplacev1.GoalStage, workers...), took("cp1", turn), took("cp2", turn), took("w1", turn),
			editPool("md", func(p *pool) { p.pace = test.pace }))
		for _, name := range workers {
			s.machines[name].Spec.Pool = "md"
		}
		if got := s.timeLeft(nil); got != test.want {
			t.Errorf("at %+v, %s are left, want %s", test.pace, got, test.want)
		}
	}
}

func TestOnlyAnUpgradeOnItsWayHasAnEstimate(t *testing.T) {
	for _, test := range []struct {
		when  *situation
		phase inplacev1.ClusterUpgradePhase
		want  bool
	}{
		{given(staged), inplacev1.ClusterUpgradeStaging, true},
		{given(begun), inplacev1.ClusterUpgradeUpgrading, true},
		{given(workersRun), inplacev1.ClusterUpgradeHandingBack, true},
		{given(claimed), inplacev1.ClusterUpgradeStaging, false},
		{given(begun), inplacev1.ClusterUpgradeWaiting, false},
		{given(begun), inplacev1.ClusterUpgradeStalled, false},
		{given(midControlPlane, withdrawn), inplacev1.ClusterUpgradeUpgrading, false},
		{given(workersRun), inplacev1.ClusterUpgradeSucceeded, false},
	} {
		if at := test.when.reportExpectedAt(&inplacev1.ClusterUpgradeStatus{Phase: test.phase}); at.IsZero() == test.want {
			t.Errorf("%s with %d machines, cancelled %t: expected at %s", test.phase, len(test.when.machines), test.when.cancelled, at)
		}
	}
}

func TestAnEstimateStandsWithoutAPlanUntilItHasPassed(t *testing.T) {
	for name, test := range map[string]struct {
		planned bool
		due     time.Duration
		stands  bool
	}{
		"without a plan":     {false, 100 * time.Hour, true},
		"with one":           {true, 100 * time.Hour, false},
		"once it has passed": {false, -time.Second, false},
	} {
		s := given(begun, func(s *situation) { s.planned = test.planned })
		status := &inplacev1.ClusterUpgradeStatus{Phase: inplacev1.ClusterUpgradeUpgrading, ExpectedAt: metav1.NewTime(s.now.Add(test.due))}
		if at := s.reportExpectedAt(status); at.Equal(&status.ExpectedAt) != test.stands {
			t.Errorf("%s: expected at %s, after %s", name, at, status.ExpectedAt)
		}
	}
}
