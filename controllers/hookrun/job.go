package hookrun

import (
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/fence"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/tail"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	notStartedReason = "HookNotStarted"

	// deletionPatience keeps a workload cluster that is away from holding up an abandon. The Job has its own deadline.
	deletionPatience = 30 * time.Second
)

// followJob reports whether the Job exists.
func (r *Reconciler) followJob(ctx context.Context, s *scope, key client.ObjectKey) (_ outcome.Outcome, found bool, _ error) {
	r.watcher.Watch(client.ObjectKeyFromObject(s.run), s.cluster, workload.HookSubjects(key)...)
	cluster, err := r.Workloads.Connect(ctx, s.cluster)
	if err != nil {
		return outcome.Outcome{}, false, err
	}
	state, err := cluster.ObserveHookJob(ctx, key)
	if state == nil {
		return outcome.Outcome{}, false, err
	}

	left := s.timeLeft(state.Timeout)
	if ended := state.Succeeded || state.Failure != "" || state.TimedOut || left <= 0; !ended {
		result := s.running(fmt.Sprintf("is running as Job %s.", key), outcome.NoTimer)
		if state.Obstacle != "" {
			result = s.notStarted(fmt.Sprintf("is Job %s, and %s", key, state.Obstacle), state.Timeout)
		}
		result.LookAgain = min(left, outcome.Later)
		return result, true, nil
	}

	// A log that cannot be had is no reason to withhold the result.
	if s.run.Status.Output, err = cluster.HookOutput(ctx, state); err != nil {
		s.run.Status.Output = tail.Of(append(s.run.Status.Output, fmt.Sprintf("(The pod's log could not be read: %v)", err)))
	}
	switch {
	case state.Succeeded:
		return s.succeed(), true, nil
	case state.Failure != "":
		return s.fail(string(job.HookFailed), "failed: "+state.Failure), true, nil
	case state.Obstacle != "":
		return s.neverStarted(state.Obstacle, state.Timeout), true, nil
	default:
		return s.fail(string(job.HookTimedOut), fmt.Sprintf("was killed at its timeout of %s", state.Timeout)), true, nil
	}
}

func (r *Reconciler) startJob(ctx context.Context, s *scope, hook inplacev1.Hook) (outcome.Outcome, error) {
	wanted := workload.HookJob{Key: executionOf(s.run), Spec: *hook.Job, Timeout: timeoutOf(hook), Env: s.environment()}
	wanted.Env[dataVariable] = string(clusterData(s.cluster))
	if hook.Job.OnNode {
		wanted.Node = s.machine.Status.NodeRef.Name
	}
	cluster, err := r.Workloads.Connect(ctx, s.cluster)
	if err != nil {
		return outcome.Outcome{}, err
	}
	// The Job may be missing because another manager has recorded its success and deleted it.
	if err := fence.Check(ctx, r.Client, s.run); err != nil {
		return outcome.Outcome{}, err
	}

	switch err := cluster.StartHookJob(ctx, wanted); {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsNotFound(err), apierrors.IsBadRequest(err):
		refusal, left := fmt.Sprintf("the workload cluster refuses its Job: %v", err), s.timeLeft(wanted.Timeout)
		if left <= 0 {
			return s.neverStarted(refusal, wanted.Timeout), nil
		}
		result := s.notStarted("waits, since "+refusal, wanted.Timeout)
		result.LookAgain = min(left, outcome.Later)
		return result, nil
	case client.IgnoreAlreadyExists(err) != nil:
		return outcome.Outcome{}, errors.Wrapf(err, "creating Job %s", wanted.Key)
	}
	s.run.Status.StartedAt = metav1.Now()
	return s.running(fmt.Sprintf("is running as Job %s.", wanted.Key), outcome.AtOnce), nil
}

// timeLeft starts the clock unless it runs. It is the manager's own, since the Job's controller may be away.
func (s *scope) timeLeft(timeout time.Duration) time.Duration {
	if s.run.Status.StartedAt.IsZero() {
		s.run.Status.StartedAt = metav1.Now()
	}
	// The API server keeps whole seconds.
	return time.Until(s.run.Status.StartedAt.Add(timeout + time.Second))
}

func (s *scope) notStarted(why string, timeout time.Duration) outcome.Outcome {
	return s.stalled(notStartedReason, fmt.Sprintf("%s. Correct that within its timeout of %s, or it fails.", why, timeout))
}

func (s *scope) neverStarted(why string, timeout time.Duration) outcome.Outcome {
	return s.fail(notStartedReason, fmt.Sprintf("did not start within its timeout of %s, since %s", timeout, why))
}

// deleteJob deletes that of a HookRun which has ended or is being deleted.
func (r *Reconciler) deleteJob(ctx context.Context, s *scope) error {
	key := executionOf(s.run)
	if key.Namespace == "" || s.cluster == nil || !s.cluster.DeletionTimestamp.IsZero() {
		return nil
	}
	cluster, err := r.Workloads.Connect(ctx, s.cluster)
	if err == nil {
		err = cluster.DeleteHookJob(ctx, key)
	}
	if deleted := s.run.DeletionTimestamp; err != nil && deleted != nil && time.Since(deleted.Time) > deletionPatience {
		ctrl.LoggerFrom(ctx).Error(err, "Leaving the hook's Job behind", "Job", klog.KRef(key.Namespace, key.Name), "ended", hookruns.Ended(s.run))
		return nil
	}
	return err
}
