package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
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

// noteHooks takes trouble for no news: the upgrade's own message tells of its hooks too.
func (s *progress) noteHooks(n news[*inplacev1.HookRun]) {
	n.objects = where(n.objects, func(run *inplacev1.HookRun) bool { return metav1.IsControlledBy(run, s.upgrade) })
	for _, run := range slices.SortedFunc(slices.Values(n.objects), byStart) {
		before := s.hooks[client.ObjectKeyFromObject(run)]
		isNews := (before != nil && before.Status.Phase != run.Status.Phase) || (before == nil && (!n.complete || run.Status.Phase != inplacev1.HookRunSucceeded))
		if isNews && !n.deleted && run.Status.Phase != "" && !s.out.CanDraw() {
			s.say(console.Plain, hookLine(run))
		}
	}
	n.applyTo(s.hooks)
}

// hookLines shows the hooks that are running and then those that have failed, as far as there is room.
func (s *progress) hookLines(room int) []console.Line {
	all := slices.SortedFunc(maps.Values(s.hooks), byStart)
	in := func(phases ...inplacev1.HookRunPhase) []*inplacev1.HookRun {
		return where(all, func(run *inplacev1.HookRun) bool { return slices.Contains(phases, run.Status.Phase) })
	}
	runs := append(in("", inplacev1.HookRunRunning), in(inplacev1.HookRunFailed)...)
	var rest []console.Line
	if shown := room - 3; len(runs) > room-2 {
		if shown < 1 {
			return nil
		}
		runs, rest = runs[:shown], []console.Line{console.Faint.Linef("and %d more", len(runs)-shown)}
	}
	if len(runs) == 0 {
		return nil
	}
	rows, styles := [][]string{{"HOOK", "POINT", "PHASE", "TIME", "FOR"}}, []console.Style{console.Bold}
	for _, run := range runs {
		end, style := s.now(), console.Cyan
		if run.Status.Phase == inplacev1.HookRunFailed {
			end, style = run.Status.FinishedAt.Time, console.Red
		}
		rows = append(rows, []string{run.Spec.Hook, string(run.Spec.Point), hookPhase(run), span(end.Sub(run.CreationTimestamp.Time)), hookSubject(run)})
		styles = append(styles, style)
	}
	return append(section(rows, styles), rest...)
}
