package cli

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// retryHooks deletes the failed HookRuns that stop the upgrade: all, or one Machine's. One that the upgrade has gone
// on without stays, since it would run again long after its point.
func (p *plugin) retryHooks(ctx context.Context, m *management, upgrade *inplacev1.ClusterUpgrade, machine string) (retried int, _ error) {
	obstacles := where(failedHooks(upgrade), blocks)
	if len(obstacles) == 0 {
		return 0, nil
	}
	all, err := m.hookRuns(ctx)
	for _, run := range all {
		stops := slices.ContainsFunc(obstacles, func(f inplacev1.Finding) bool { return f.Object == "HookRun/"+run.Name })
		if !stops || run.Status.Phase != inplacev1.HookRunFailed || !run.DeletionTimestamp.IsZero() || (machine != "" && run.Spec.MachineName != machine) {
			continue
		}
		if err := m.deleteExactly(ctx, run); err != nil {
			return retried, errors.Wrapf(err, "deleting HookRun %s", run.Name)
		}
		retried++
		p.out.Printf("Deleted HookRun %s. The %s hook %s of %s runs again.", run.Name, run.Spec.Point, run.Spec.Hook, hookSubject(run))
	}
	return retried, err
}

func (p *plugin) reloadPolicy(ctx context.Context, m *management, upgrade *inplacev1.ClusterUpgrade) error {
	switch err := m.Delete(ctx, &inplacev1.PinnedPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: upgrade.Namespace, Name: upgrade.Name}}); {
	case apierrors.IsNotFound(err):
		p.out.Say(console.Plain, "ClusterUpgrade %s keeps no copy of a policy, so there is none to reload.", upgrade.Name)
	case err != nil:
		return errors.Wrapf(err, "deleting PinnedPolicy %s", upgrade.Name)
	default:
		p.out.Say(console.Plain, "Deleted PinnedPolicy %s. The upgrade takes up its policy as it is now, hooks included.", upgrade.Name)
	}
	return nil
}
