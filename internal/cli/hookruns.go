package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// hookRuns lists those of the namespace, the newest last.
func (m *management) hookRuns(ctx context.Context) ([]*inplacev1.HookRun, error) {
	list := &inplacev1.HookRunList{}
	if err := m.List(ctx, list, client.InNamespace(m.namespace)); err != nil {
		return nil, explainKind(err, "listing", "HookRun")
	}
	return slices.SortedFunc(slices.Values(pointers(list.Items)), byStart), nil
}

func byStart(a, b *inplacev1.HookRun) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// failedHooks returns the findings about HookRuns. They take no right on that kind, and tell a failure that stops
// the upgrade from one that its policy ignores.
func failedHooks(u *inplacev1.ClusterUpgrade) []inplacev1.Finding {
	return where(u.Status.Findings, func(f inplacev1.Finding) bool { return strings.HasPrefix(f.Object, "HookRun/") })
}

// hookSubject is what the hook runs for.
func hookSubject(run *inplacev1.HookRun) string {
	if run.Spec.MachineName != "" {
		return "Machine/" + run.Spec.MachineName
	}
	return cmp.Or(run.Spec.Pool, "Cluster/"+run.Spec.ClusterName)
}

func hookPhase(run *inplacev1.HookRun) string { return string(cmp.Or(run.Status.Phase, "Starting")) }

func hookLine(run *inplacev1.HookRun) string {
	return fmt.Sprintf("HookRun/%s %s: the %s hook %s of %s", run.Name, hookPhase(run), run.Spec.Point, run.Spec.Hook, hookSubject(run))
}
