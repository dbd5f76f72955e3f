package clusterupgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// Which hooks are due follows from the plan and the MachineUpgrades, and which have run from the HookRuns. All of
// this file is pure.

// point is a place in the upgrade: the spec of its HookRuns, without the hook.
type point = inplacev1.HookRunSpec

func (s *situation) beforeUpgrade() point {
	return point{Point: inplacev1.BeforeUpgrade, From: oldest(s.hops[0].From.String(), s.reached()), To: s.final.String()}
}

func beforeHop(hop plan.Hop) point {
	return point{Point: inplacev1.BeforeHop, Pool: hop.Pool, Role: string(hop.Role), From: hop.From.String(), To: hop.To.String()}
}

func (s *situation) beforeMachine(hop plan.Hop, name string) point {
	at := beforeHop(hop)
	at.Point, at.MachineName = inplacev1.BeforeMachine, name
	if m := s.machines[name]; m != nil {
		at.From = cmp.Or(m.Spec.From, at.From)
	}
	return at
}

func afterMachine(m *inplacev1.MachineUpgrade) point {
	at := point{Point: inplacev1.AfterMachine, Pool: m.Spec.Pool, Role: string(plan.Worker), MachineName: m.Spec.MachineName, From: m.Spec.From, To: m.Spec.Version}
	if m.Spec.ControlPlane {
		at.Role = string(plan.ControlPlane)
	}
	return at
}

// reached returns the MachineUpgrades that have brought their machines to a version, the earliest first.
func (s *situation) reached() []*inplacev1.MachineUpgrade {
	if len(s.hooks) == 0 {
		return nil
	}
	all := slices.DeleteFunc(slices.AppendSeq(slices.Clone(s.earlier), maps.Values(s.machines)), func(m *inplacev1.MachineUpgrade) bool { return !verified(m) })
	slices.SortFunc(all, func(a, b *inplacev1.MachineUpgrade) int {
		return cmp.Or(a.Status.PhaseSince.Compare(b.Status.PhaseSince.Time), cmp.Compare(a.Spec.MachineName, b.Spec.MachineName), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// afterMachines returns the points after the turns of the machines that are still there.
func (s *situation) afterMachines() (points []point) {
	for _, m := range s.reached() {
		if s.takesPart(m.Spec.MachineName) {
			points = append(points, afterMachine(m))
		}
	}
	return points
}

// nextAfterMachines returns those of them whose hooks are to run now. That is all, unless a hook has come with a
// reloaded policy: the machines that were done by then have it at their pool's pace.
func (s *situation) nextAfterMachines() []point {
	var running, due []point
	for _, at := range s.afterMachines() {
		if progress := s.hooksAt(at); progress.running != nil {
			running = append(running, at)
		} else if progress.unsettled() {
			due = append(due, at)
		}
	}
	all := slices.Concat(running, due)
	if len(all) == 0 {
		return nil
	}
	pool := all[0].Pool
	all = slices.DeleteFunc(all, func(at point) bool { return at.Pool != pool })
	return all[:min(len(all), max(s.pools[pool].pace.MaxUnavailable, 1))]
}

func (s *situation) takesPart(machine string) bool {
	member, exists := s.members[machine]
	return exists && !member.leaving && !s.skipped[machine]
}

// counts is false for the hook of a machine that takes no part any more.
func (s *situation) counts(run *inplacev1.HookRun) bool {
	return run.Spec.MachineName == "" || s.takesPart(run.Spec.MachineName)
}

// afterHops returns the points after the hops that have upgraded a machine and are handed back, and after the
// last of them that of the whole upgrade.
func (s *situation) afterHops() (points []point) {
	reached := s.reached()
	for _, m := range reached {
		at := afterMachine(m)
		at.Point, at.MachineName = inplacev1.AfterHop, ""
		if i := slices.IndexFunc(points, func(p point) bool { return p.Pool == at.Pool && p.To == at.To }); i >= 0 {
			points[i].From = oldest(points[i].From, []*inplacev1.MachineUpgrade{m})
		} else if !slices.ContainsFunc(s.way, func(hop plan.Hop) bool { return hop.Pool == at.Pool && hop.To.String() == at.To }) {
			points = append(points, at)
		}
	}
	if len(reached) > 0 && s.arrived() {
		points = append(points, point{Point: inplacev1.AfterUpgrade, From: oldest("", reached), To: s.final.String()})
	}
	return points
}

// oldest returns the oldest of a version and those from which the machines came.
func oldest(from string, machines []*inplacev1.MachineUpgrade) string {
	for _, m := range machines {
		if from == "" || (m.Spec.From != "" && declared(m.Spec.From).Compare(declared(from)) < 0) {
			from = m.Spec.From
		}
	}
	return from
}

// hookProgress is how far the hooks of one point have come. At most one of due, running and failed is set.
type hookProgress struct {
	due             *inplacev1.HookRunSpec
	running, failed *inplacev1.HookRun

	begun     bool
	lastEnded time.Time
}

func (p hookProgress) unsettled() bool { return p.due != nil || p.running != nil }

func (p hookProgress) activeSince(t time.Time) bool { return p.running != nil || p.lastEnded.After(t) }

func (s *situation) hooksAt(at point) (progress hookProgress) {
	hooks := s.hooks
	if at.Point != inplacev1.BeforeUpgrade && at.Point != inplacev1.AfterUpgrade {
		hooks = s.pools[at.Pool].hooks
	}
	for _, hook := range hooks {
		if hook.Point != at.Point || (s.recovering && hook.Job != nil) { // No Job can run then.
			continue
		}
		at.Hook = hook.Name
		run := s.hookRuns[hookruns.OccasionOf(at)]
		progress.begun = progress.begun || run != nil
		switch {
		case run == nil:
			if hook.Script != "" {
				at.RunsOn = cmp.Or(at.MachineName, s.firstControlPlane)
			}
			progress.due = &at
			return progress
		case !hookruns.Ended(run) || !run.DeletionTimestamp.IsZero():
			progress.running = run
			return progress
		case run.Status.Phase == inplacev1.HookRunFailed && hook.FailurePolicy != inplacev1.FailurePolicyIgnore:
			progress.failed = run
			return progress
		}
		progress.lastEnded = run.Status.FinishedAt.Time
	}
	return progress
}

// together starts or awaits the hooks of all the points at once. One that has failed is left to its finding.
func (s *situation) together(points ...point) (next decision, pending bool) {
	var due []inplacev1.HookRunSpec
	for _, at := range points {
		switch progress := s.hooksAt(at); {
		case progress.running != nil && (!pending || outcome.Of(progress.running).Stalled):
			next, pending = awaitHook(progress.running), true
		case progress.due == nil:
		case s.machines[progress.due.RunsOn] != nil && cleaningUp(s.machines[progress.due.RunsOn]):
			// A node runs one job at a time.
			next, pending = cleaning([]string{progress.due.RunsOn}), true
		default:
			due = append(due, *progress.due)
		}
	}
	if len(due) == 0 {
		return next, pending
	}
	if finding, found := s.paused(); found {
		return blocked(finding), true
	}
	next = do(runHooks, inplacev1.ClusterUpgradeUpgrading, "RunningHook", fmt.Sprintf("Starting the %s hook %s.", due[0].Point, due[0].Hook))
	next.hooks = due
	return next, true
}

// inOrder takes the points one after another, and stops at a hook that has failed.
func (s *situation) inOrder(points ...point) (next decision, pending bool) {
	for _, at := range points {
		if failed := s.hooksAt(at).failed; failed != nil {
			return blocked(hookFailure(failed)), true
		}
		if next, pending := s.together(at); pending {
			return next, true
		}
	}
	return decision{}, false
}

func awaitHook(run *inplacev1.HookRun) decision {
	progress := outcome.Of(run)
	next := wait(inplacev1.ClusterUpgradeUpgrading, "RunningHook", cmp.Or(progress.Message, fmt.Sprintf("Starting the %s hook %s.", run.Spec.Point, run.Spec.Hook)))
	if progress.Stalled && !hookruns.Ended(run) {
		next.Outcome = outcome.Stalled(progress.Reason, progress.Message)
	}
	return next
}

// orHook says which hook is running, in the place of a wait that may be for no more than that.
func (s *situation) orHook(why decision) decision {
	running := s.hookRunsWhere(func(run *inplacev1.HookRun) bool { return !hookruns.Ended(run) && s.counts(run) })
	if len(running) == 0 {
		return why
	}
	return awaitHook(running[max(slices.IndexFunc(running, func(run *inplacev1.HookRun) bool { return outcome.Of(run).Stalled }), 0)])
}

// hookFindings reports the hooks that have failed. That is an error while the policy and the machine still count.
func (s *situation) hookFindings() (findings []plan.Finding) {
	for _, run := range s.hookRunsWhere(func(run *inplacev1.HookRun) bool { return run.Status.Phase == inplacev1.HookRunFailed }) {
		// Without the pools, only the policy is known.
		stops := slices.ContainsFunc(s.hooks, func(hook inplacev1.Hook) bool {
			return hook.Name == run.Spec.Hook && hook.FailurePolicy != inplacev1.FailurePolicyIgnore
		})
		if (!s.planned && stops) || (s.hooksAt(run.Spec).failed == run && s.counts(run)) {
			findings = append(findings, hookFailure(run))
		} else if run.DeletionTimestamp.IsZero() {
			findings = append(findings, plan.Finding{
				Severity: plan.Warning, Check: "HookFailed", Object: capi.ID(run),
				Message: fmt.Sprintf("the %s hook %s has failed, and the upgrade goes on without it. Read status.output.", run.Spec.Point, run.Spec.Hook),
			})
		}
	}
	return findings
}

func hookFailure(run *inplacev1.HookRun) plan.Finding {
	result, id := outcome.Of(run), capi.ID(run)
	return plan.Finding{Severity: plan.Error, Check: cmp.Or(result.Reason, "HookFailed"), Object: id, Message: strings.TrimPrefix(result.Message, id+": ")}
}

func (s *situation) hookRunsWhere(matches func(*inplacev1.HookRun) bool) (runs []*inplacev1.HookRun) {
	for _, run := range s.hookRuns {
		if matches(run) {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b *inplacev1.HookRun) int { return cmp.Compare(a.Name, b.Name) })
	return runs
}

// afterHooks puts off the end of a cancelled upgrade until the machines and hops that are through have had their
// hooks, and no hook is running. Those that fail, or cannot get on, are not waited for.
func (s *situation) afterHooks(end decision) decision {
	if s.abandoned {
		return end
	}
	running := s.hookRunsWhere(func(run *inplacev1.HookRun) bool { return !hookruns.Ended(run) })
	if i := slices.IndexFunc(running, getsOn); i >= 0 {
		return awaitHook(running[i])
	} else if len(running) > 0 {
		return end
	}
	next, pending := s.together(s.nextAfterMachines()...)
	if !pending {
		next, pending = s.inOrder(slices.Concat(s.afterMachines(), s.afterHops())...)
	}
	if pending && next.phase == inplacev1.ClusterUpgradeUpgrading {
		return next
	}
	return end
}

func getsOn(run *inplacev1.HookRun) bool {
	progress := outcome.Of(run)
	return !progress.Stalled && progress.Reason != outcome.RetryingReason
}
