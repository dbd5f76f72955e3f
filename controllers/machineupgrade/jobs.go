package machineupgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

var timeouts = map[job.Kind]time.Duration{
	job.Inspect: 2 * time.Minute,
	job.Stage:   2 * time.Hour, // Half a gigabyte over an edge site's link. A download that stalls fails much sooner.
	job.Upgrade: 20 * time.Minute,
	job.CleanUp: 2 * time.Minute,
}

// follow sees to it that the phase's job runs, and enters the next phase once it has succeeded.
func (r *Reconciler) follow(ctx context.Context, s *scope, kind job.Kind, next inplacev1.MachineUpgradePhase) (outcome.Outcome, error) {
	key, id := client.ObjectKeyFromObject(s.upgrade), jobID(s.upgrade)
	current := r.runner.status(key)
	if current.jobID == id && current.journal != nil {
		s.record(*current.journal)
	}
	switch {
	case current.jobID == id && current.succeeded():
		return s.enter(next), nil
	case current.jobID == id && current.endedAt.IsZero():
		return s.running(current), nil
	case current.jobID == id && current.err == nil && !worthRepeating(kind, current.journal):
		s.upgrade.Status.Phase = inplacev1.MachineUpgradeFailed
		return s.failed(current.journal), nil
	}

	chosen, err := r.Policies.Get(ctx, s.cluster, s.upgrade.Spec.Policy)
	if err != nil {
		return outcome.Outcome{}, err
	}
	access, err := chosen.Unlock(ctx)
	if err != nil {
		return outcome.Outcome{}, err
	}
	// Whoever changes one of these may have corrected the cause, and should not have to wait.
	inputs := fmt.Sprint(access.Revision, s.machine.Status.Addresses, s.machine.Annotations[inplacev1.HostKeyAnnotation])

	if current.jobID == id {
		stalled := s.setback(current, access)
		if wait := time.Until(current.retryAt()); wait > 0 && current.inputs == inputs {
			stalled.LookAgain = min(wait, outcome.Later)
			return stalled, nil
		}
		if current.err == nil {
			// The node would answer this ID with the same failure. The next one is stored before it is used.
			s.upgrade.Status.Retries++
			stalled.LookAgain = outcome.AtOnce
			return stalled, nil
		}
	}

	node, err := access.Transport(ctx, s.machine, s.upgrade.Spec.NodeName)
	if err != nil {
		return outcome.Outcome{}, err
	}
	r.runner.start(key, node, newJob(s.upgrade, kind, access.Source), inputs)
	return s.running(r.runner.status(key)), nil
}

// jobID is the same for every manager, so that the next one follows a job instead of starting it again.
func jobID(upgrade *inplacev1.MachineUpgrade) string {
	return fmt.Sprintf("%s-%s-%d", strings.ToLower(string(upgrade.Status.Phase)), upgrade.UID, upgrade.Status.Retries)
}

func newJob(upgrade *inplacev1.MachineUpgrade, kind job.Kind, source job.Source) job.Job {
	spec, role := upgrade.Spec, job.Worker
	if spec.ControlPlane {
		role = job.ControlPlane
	}
	source.ArtifactVersion, source.Checksums = string(spec.Artifacts.ArtifactVersion), map[string]string{}
	for binary, checksum := range spec.Artifacts.Checksums {
		source.Checksums[binary] = strings.ToLower(string(checksum))
	}
	if kind != job.Stage {
		source = job.Source{} // Credentials travel no more often than they must.
	}
	return job.Job{
		Format: job.Format, ID: jobID(upgrade), Kind: kind,
		NodeName: spec.NodeName, Role: role, Version: spec.Version, ReportedVersion: string(spec.Artifacts.ReportedVersion),
		TimeoutSeconds: int64(timeouts[kind].Seconds()),
		Source:         source,
		Kubeadm: job.Kubeadm{
			Apply:            spec.Kubeadm.Apply,
			PatchesDirectory: spec.Kubeadm.PatchesDirectory,
			SkipCoreDNS:      spec.Kubeadm.SkipCoreDNS,
			SkipKubeProxy:    spec.Kubeadm.SkipKubeProxy,
			Images:           spec.Kubeadm.Images,
		},
	}
}

// worthRepeating reports whether a job that failed is started anew without a person asking for it.
// The agent has already retried what may pass in an upgrade.
func worthRepeating(kind job.Kind, journal *job.Journal) bool {
	return kind != job.Upgrade || failureOf(journal).Reason == job.NodeBusy
}

func failureOf(journal *job.Journal) job.Failure {
	if journal.Failure == nil || !isReason(journal.Failure.Reason) {
		return job.Failure{Reason: job.StepFailed, Message: "the agent gave no cause that can be read"}
	}
	return *journal.Failure
}

// isReason reports whether text from a node will do as a condition's reason.
func isReason(reason job.Reason) bool {
	return reason != "" && len(reason) <= 64 && !strings.ContainsFunc(string(reason), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

func (s *scope) record(journal job.Journal) {
	status := &s.upgrade.Status
	if len(journal.Steps) > 0 {
		status.Step = journal.Steps[len(journal.Steps)-1].Name
	}
	status.NodeChanged = status.NodeChanged || journal.Changed
	if status.Phase != inplacev1.MachineUpgradeCleaningUp {
		status.Log = journal.Log // It is the upgrade's log that is worth keeping.
	}
	for _, warning := range ptr.Deref(journal.Facts, job.Facts{}).Warnings {
		s.warn(warning)
	}
}

// maxWarnings is the CRD's bound.
const maxWarnings = 10

func (s *scope) warn(warning job.Warning) {
	status := &s.upgrade.Status
	found := inplacev1.Finding{
		Severity: string(plan.Warning), Check: outcome.OneLine(warning.Check), Object: "Machine/" + s.upgrade.Spec.MachineName, Message: outcome.OneLine(warning.Message),
	}
	if len(status.Warnings) < maxWarnings && !slices.Contains(status.Warnings, found) {
		status.Warnings = append(status.Warnings, found)
	}
}

// running is the outcome while a job runs. After a setback the stall stands until it is seen to be over,
// so that the condition does not flap with every attempt.
func (s *scope) running(current run) outcome.Outcome {
	reconnected := current.journal != nil && s.upgrade.Status.Phase == inplacev1.MachineUpgradeUpgrading
	if before := outcome.Of(s.upgrade); before.Stalled && current.setbacks > 0 && !reconnected {
		return before
	}
	return s.working(outcome.NoTimer)
}

// setback is the outcome of an attempt that will be repeated.
func (s *scope) setback(current run, access policy.Access) outcome.Outcome {
	if current.err != nil {
		reason := transport.DeliveryFailed
		if cause := (*transport.Error)(nil); errors.As(current.err, &cause) {
			reason = cause.Reason
		}
		return outcome.Stalled(string(reason), s.about(fmt.Sprintf("%v. %s", current.err, access.Remedy(reason))))
	}

	failure := failureOf(current.journal)
	remedy := map[job.Reason]string{
		job.VersionNotFound:  "Publish that version at the source, or request one that it has.",
		job.ChecksumMismatch: "Repair that file at the source, or its checksum there or in the ReleaseCatalog.",
		job.DownloadFailed:   "Check that the node can reach the source in the UpgradePolicy.",
		job.ImagePullFailed:  "Check that the registry has that image and that the node can reach it.",
		job.NodeBusy:         "Let the other job end.",
	}[failure.Reason]
	return outcome.Stalled(string(failure.Reason), s.about(fmt.Sprintf("%s. %s", failure.Message, cmp.Or(remedy, "Correct that on the node."))))
}

// failed is the outcome of an upgrade job that ended without success.
func (s *scope) failed(journal *job.Journal) outcome.Outcome {
	failure, state := failureOf(journal), "The node was not changed."
	if s.upgrade.Status.NodeChanged {
		state = "The node may be partly upgraded."
	}
	result := outcome.Stalled(string(failure.Reason), s.about(fmt.Sprintf(
		"%s. %s Read status.log of MachineUpgrade/%s, correct the cause, and delete that MachineUpgrade to try again.",
		failure.Message, state, s.upgrade.Name)))
	result.LookAgain = outcome.AtOnce // To deal with the marks.
	return result
}
