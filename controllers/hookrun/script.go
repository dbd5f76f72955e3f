package hookrun

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/tail"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// followScript reports whether this manager is following the agent's job, or has seen it to its end.
func (r *Reconciler) followScript(s *scope, id string) (_ outcome.Outcome, found bool) {
	current := r.runner.Status(client.ObjectKeyFromObject(s.run))
	switch {
	case id == "" || current.JobID != id:
		return outcome.Outcome{}, false
	case current.EndedAt.IsZero() && s.machine == nil:
		return s.machineGone(), true
	case current.EndedAt.IsZero():
		return s.following(current), true
	case current.Err != nil || turnedAway(current.Journal):
		return outcome.Outcome{}, false
	}

	s.run.Status.Output = tail.Of(current.Journal.Log) // Nothing from a node is trusted to be bounded or printable.
	switch failure := current.Journal.Failure; {
	case current.Succeeded():
		return s.succeed(), true
	case failure.Reason == job.HookTimedOut:
		return s.fail(string(job.HookTimedOut), "failed: "+failure.Message), true
	default:
		return s.fail(string(job.HookFailed), "failed: "+failure.Message), true
	}
}

// turnedAway reports whether the node has not taken the job, whose ID can then be delivered again.
func turnedAway(journal *job.Journal) bool {
	return journal.State == job.Failed && len(journal.Steps) == 0 && journal.Failure.Reason != job.HookFailed && journal.Failure.Reason != job.HookTimedOut
}

// following keeps what the last attempt has met until the node takes the job, so that the condition does not flap.
func (s *scope) following(current jobrunner.Run) outcome.Outcome {
	before, taken := outcome.Of(s.run), current.Journal != nil && current.Journal.State == job.Running
	if current.Setbacks > 0 && !taken && (before.Stalled || before.Reason == string(job.NodeBusy)) {
		before.LookAgain = outcome.Later
		return before
	}
	return s.running("is running.", outcome.Later)
}

// startScript delivers the job. The node runs its ID once, so this is also how the next manager follows it.
func (r *Reconciler) startScript(ctx context.Context, s *scope, hook inplacev1.Hook, policyRef string) (outcome.Outcome, error) {
	chosen, err := r.Policies.Get(ctx, s.cluster, policyRef)
	if err != nil {
		return outcome.Outcome{}, err
	}
	access, err := chosen.Unlock(ctx)
	if err != nil {
		return outcome.Outcome{}, err
	}
	key, j, inputs := client.ObjectKeyFromObject(s.run), s.agentJob(hook), access.Revision(s.machine)
	if last := r.runner.Status(key); last.JobID == j.ID && last.Inputs == inputs {
		if result, retryAt := s.setback(last, access); time.Now().Before(retryAt) {
			result.LookAgain = min(max(time.Until(retryAt), outcome.AtOnce), outcome.Later)
			return result, nil
		}
	}
	node, err := access.Transport(ctx, s.machine, j.NodeName, false)
	if err != nil {
		return outcome.Outcome{}, err
	}
	r.runner.Follow(key, node, j, inputs, false)
	return s.following(r.runner.Status(key)), nil
}

// setback is the outcome of an attempt that has not reached the script's end, and when to make the next.
func (s *scope) setback(last jobrunner.Run, access policy.Access) (outcome.Outcome, time.Time) {
	if last.Err != nil {
		reason := transport.ReasonOf(last.Err)
		return s.stalled(string(reason), fmt.Sprintf("cannot reach its node: %v. %s", last.Err, access.Remedy(reason))), last.RetryAt()
	}
	failure := last.Journal.Failure
	if failure.Reason == job.NodeBusy {
		return outcome.Working(string(job.NodeBusy), s.about(fmt.Sprintf("waits, since %s.", failure.Message)), outcome.NoTimer),
			last.EndedAt.Add(outcome.Backoff(last.EndedAt.Sub(s.run.CreationTimestamp.Time), outcome.Later))
	}
	return s.stalled("HookRefused", fmt.Sprintf("is refused by the node's agent: %s. Correct that, and it starts by itself.", failure.Message)), last.RetryAt()
}

func (s *scope) agentJob(hook inplacev1.Hook) job.Job {
	role := job.Worker
	if util.IsControlPlaneMachine(s.machine) {
		role = job.ControlPlane
	}
	return job.Job{
		Format: job.Format, ID: executionOf(s.run).Name, Kind: job.Hook,
		NodeName: s.machine.Status.NodeRef.Name, Role: role, Version: s.run.Spec.To, TimeoutSeconds: int64(timeoutOf(hook).Seconds()),
		Script: &job.Script{Text: []byte(hook.Script), Env: s.environment(), Data: clusterData(s.cluster)},
	}
}
