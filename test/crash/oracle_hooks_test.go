package crash

import (
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// occasion is one hook for one pool and machine. Its name tells its point.
type occasion struct{ hook, pool, machine string }

func occasionOf(run *inplacev1.HookRun) occasion {
	return occasion{run.Spec.Hook, run.Spec.Pool, run.Spec.MachineName}
}

func (r *rollout) judgeHook(run *inplacev1.HookRun, created bool) {
	if run.Status.Phase == inplacev1.HookRunSucceeded {
		r.succeeded[occasionOf(run)] = true
	}
	r.reach("an ignored hook failure", run.Status.Phase == inplacev1.HookRunFailed && r.ignored(run))
	if !created {
		return
	}

	at, pool, name := run.Spec.Point, run.Spec.Pool, run.Spec.MachineName
	hooks := r.hooksAt(at, pool)
	i := slices.Index(hooks, run.Spec.Hook)
	inOrder := i >= 0 && r.allPassed(hooks[:i], pool, name)
	switch at {
	case inplacev1.BeforeUpgrade:
		inOrder = inOrder && r.nodes["cp1"].kubeadmRuns == 0
	case inplacev1.BeforeHop:
		inOrder = inOrder && r.passed(inplacev1.BeforeUpgrade, "", "") && (pool == controlPlanePool || r.passed(inplacev1.AfterHop, controlPlanePool, ""))
	case inplacev1.BeforeMachine:
		inOrder = inOrder && r.passed(inplacev1.BeforeHop, pool, "") && !r.told(name)
		r.judgeTurn(name, slices.DeleteFunc(r.hookRuns(at, pool, name), func(other *inplacev1.HookRun) bool { return other == run }))
	case inplacev1.AfterMachine:
		inOrder = inOrder && r.upgraded(name) && !r.told(name)
	case inplacev1.AfterHop, inplacev1.AfterUpgrade:
		for _, machine := range all[*clusterv1.Machine](r.management) {
			if its := poolOf(machine); (pool == "" || its == pool) && r.takesPart(machine.Name) {
				inOrder = inOrder && machine.Spec.Version == newVersion && !r.active(machine) &&
					(pool != "" || !r.upgraded(machine.Name) || r.passed(inplacev1.AfterHop, its, ""))
			}
		}
	}
	r.forbid(!inOrder, "the hook %v is out of order", occasionOf(run))
}

// judgeScript is for a job that a node has just taken.
func (r *rollout) judgeScript(id string) {
	for _, run := range all[*inplacev1.HookRun](r.management) {
		if run.Annotations[inplacev1.ExecutionAnnotation] == id {
			r.forbid(r.succeeded[occasionOf(run)], "the hook %v ran again after its success", occasionOf(run))
			return
		}
	}
	r.forbid(true, "no HookRun has noted the job %s", id)
}

func (r *rollout) hooksAt(at inplacev1.HookPoint, pool string) (names []string) {
	for _, hook := range r.rules.hooks {
		if hook.Point == at && (hook.PoolSelector == nil || "MachineDeployment/"+hook.PoolSelector.MatchLabels["pool"] == pool) {
			names = append(names, hook.Name)
		}
	}
	return names
}

func (r *rollout) hookRuns(at inplacev1.HookPoint, pool, machine string) []*inplacev1.HookRun {
	return slices.DeleteFunc(all[*inplacev1.HookRun](r.management), func(run *inplacev1.HookRun) bool {
		return run.Spec.Point != at || run.Spec.Pool != pool || run.Spec.MachineName != machine
	})
}

// passed reports whether each hook of a point has succeeded, or has failed and may.
func (r *rollout) passed(at inplacev1.HookPoint, pool, machine string) bool {
	return r.allPassed(r.hooksAt(at, pool), pool, machine)
}

func (r *rollout) allPassed(hooks []string, pool, machine string) bool {
	return !slices.ContainsFunc(hooks, func(hook string) bool {
		its := occasion{hook, pool, machine}
		return !r.succeeded[its] && !slices.ContainsFunc(all[*inplacev1.HookRun](r.management), func(run *inplacev1.HookRun) bool {
			return occasionOf(run) == its && run.Status.Phase == inplacev1.HookRunFailed && r.ignored(run)
		})
	})
}

func (r *rollout) ignored(run *inplacev1.HookRun) bool {
	return slices.ContainsFunc(r.rules.hooks, func(hook inplacev1.Hook) bool {
		return hook.Name == run.Spec.Hook && hook.FailurePolicy == inplacev1.FailurePolicyIgnore
	})
}
