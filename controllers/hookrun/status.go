package hookrun

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/metadata"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

func (s *scope) title() string {
	spec := s.run.Spec
	where := string(spec.Point)
	switch {
	case spec.MachineName != "":
		where += ", Machine/" + spec.MachineName
	case spec.Pool != "":
		where += ", " + spec.Pool
	}
	if spec.RunsOn != "" && spec.RunsOn != spec.MachineName {
		where += ", on Machine/" + spec.RunsOn
	}
	return fmt.Sprintf("Hook %s (%s)", spec.Hook, where)
}

func (s *scope) about(text string) string { return s.title() + " " + text }

func (s *scope) waiting(until string, lookAgain time.Duration) outcome.Outcome {
	return outcome.Working("Waiting", s.about("waits until "+until+"."), lookAgain)
}

func (s *scope) running(text string, lookAgain time.Duration) outcome.Outcome {
	s.run.Status.Phase = inplacev1.HookRunRunning
	return outcome.Working("HookRunning", s.about(text), lookAgain)
}

func (s *scope) stalled(reason, text string) outcome.Outcome {
	s.run.Status.Phase = inplacev1.HookRunRunning
	return outcome.Stalled(reason, s.about(text))
}

func (s *scope) succeed() outcome.Outcome {
	s.run.Status.Phase, s.run.Status.FinishedAt = inplacev1.HookRunSucceeded, metav1.Now()
	return outcome.Outcome{Reason: "HookSucceeded", Message: s.about("has succeeded."), Succeeded: true}
}

func (s *scope) fail(reason, what string) outcome.Outcome {
	run := s.run
	run.Status.Phase, run.Status.FinishedAt = inplacev1.HookRunFailed, metav1.Now()
	message := s.about(strings.TrimSuffix(what, ".") + ".")
	if output := run.Status.Output; len(output) > 0 {
		// A support bundle finds the quotation by these words, to mask it.
		message += fmt.Sprintf(" Its last line was %.150q; status.output has more.", output[len(output)-1])
	}
	return outcome.Stalled(reason, fmt.Sprintf("%s Delete HookRun/%s to run it again. To take up a corrected policy, "+
		"first delete PinnedPolicy/%s, or use \"clusterctl inplace retry %s --reload-policy\".", message, run.Name, run.Spec.UpgradeName, run.Spec.ClusterName))
}

func (s *scope) machineGone() outcome.Outcome {
	if s.machineName() == "" {
		return s.fail("MachineGone", "was given no Machine to run on")
	}
	return s.fail("MachineGone", fmt.Sprintf("cannot run, since Machine/%s has been deleted", s.machineName()))
}

// report writes the status. An end goes into an annotation first, so that nothing which drops the status can have
// the hook run again once anyone has seen it end.
func (r *Reconciler) report(ctx context.Context, s *scope, before *inplacev1.HookRunStatus, result outcome.Outcome) error {
	run := s.run
	news := result.SetConditions(run) || run.Status.Phase != before.Phase
	if equality.Semantic.DeepEqual(before, &run.Status) {
		return nil
	}
	if hookruns.Ended(run) {
		if err := metadata.Change(ctx, r.Client, run, saveEnd); err != nil {
			return errors.Wrap(client.IgnoreNotFound(err), "saving the result")
		}
	}
	if err := r.Client.Status().Update(ctx, run); err != nil {
		return errors.Wrap(client.IgnoreNotFound(err), "writing the status")
	}
	if !news || s.cluster == nil {
		return nil
	}
	var subject client.Object = s.cluster
	if s.machine != nil && run.Spec.MachineName != "" {
		subject = s.machine
	}
	message := outcome.Of(run).Message
	logging.Message(ctx, message, "reason", result.Reason)
	r.events.Eventf(subject, run, result.EventType(), result.Reason, "RunHook", "%s", message)
	return nil
}

// saveEnd also lifts the block on a move, unless a Job has yet to be deleted.
func saveEnd(run *inplacev1.HookRun) {
	if hookruns.Ended(run) {
		savedstatus.SaveHook(run)
	}
	capi.SetBlocksMove(run, finalizer.On(run))
}

// letGo clears up after a HookRun that has ended or is being deleted. A script goes on to its end on the node.
func (r *Reconciler) letGo(ctx context.Context, s *scope) error {
	if !finalizer.On(s.run) && savedstatus.On(s.run) {
		return nil
	}
	if err := r.deleteJob(ctx, s); err != nil {
		return err
	}
	return errors.Wrap(client.IgnoreNotFound(metadata.Change(ctx, r.Client, s.run, func(run *inplacev1.HookRun) {
		controllerutil.RemoveFinalizer(run, inplacev1.Finalizer)
		saveEnd(run)
	})), "removing the finalizer")
}
