package cli

import (
	"context"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
)

// chooseHookRun returns the HookRun that is given as hookrun/NAME, or else that hook's latest for a Machine or Cluster.
func (m *management) chooseHookRun(ctx context.Context, name, hook string) (*inplacev1.HookRun, error) {
	all, err := m.hookRuns(ctx)
	if err != nil {
		return nil, err
	}
	if name, isRun := withoutKind(name, "HookRun"); isRun {
		if runs := where(all, func(run *inplacev1.HookRun) bool { return run.Name == name }); len(runs) > 0 {
			return runs[0], nil
		}
		return nil, badInputf("there is no HookRun %s in namespace %s; check the name, -n and --context", name, m.namespace)
	}
	machine, _ := withoutKind(name, "Machine")
	cluster, _ := withoutKind(name, "Cluster")
	runs := where(all, func(run *inplacev1.HookRun) bool {
		return run.Spec.Hook == hook && (run.Spec.MachineName == machine || run.Spec.ClusterName == cluster)
	})
	if len(runs) == 0 {
		return nil, badInputf("no hook %s has run for a Machine or Cluster %s in namespace %s; `kubectl get hookruns` lists those that have", hook, name, m.namespace)
	}
	return runs[len(runs)-1], nil
}

func (p *plugin) hookLogs(ctx context.Context, m *management, name, hook string, follow bool, output *output) error {
	run, err := m.chooseHookRun(ctx, name, hook)
	if err != nil {
		return err
	}
	if output.forPrograms() {
		return output.write(p.out, map[string]any{
			"hookRun": run.Name, "hook": run.Spec.Hook, "point": run.Spec.Point, "machine": run.Spec.MachineName, "version": run.Spec.To,
			"phase": run.Status.Phase, "log": orEmpty(run.Status.Output),
		})
	}
	var printed tail
	show := func() {
		lines, gap := printed.news(run.Status.Output)
		if gap && len(lines) > 0 {
			p.err.Say(console.Yellow, "Lines may be missing here.")
		}
		p.printLines(lines)
	}
	if show(); follow && !hookruns.Ended(run) {
		err := followRecord(ctx, p, run, m.watchHookRuns, func(latest *inplacev1.HookRun) bool {
			run = latest
			show()
			return hookruns.Ended(run)
		})
		if errors.Is(err, errDeleted) {
			return errors.Errorf("HookRun %s was deleted", run.Name)
		} else if err != nil {
			return err
		}
	}
	p.err.Printf("%s", hookLine(run))
	return nil
}
