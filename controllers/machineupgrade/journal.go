package machineupgrade

import (
	"fmt"
	"regexp"
	"slices"

	"k8s.io/utils/ptr"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/tail"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

func failureOf(journal *job.Journal) job.Failure {
	if journal.Failure == nil || !isName(string(journal.Failure.Reason)) {
		return job.Failure{Reason: job.StepFailed, Message: "the agent gave no cause that can be read"}
	}
	return *journal.Failure
}

// isName reports whether text from a node will do as a condition's reason, or as the name of a step.
var isName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`).MatchString

// record copies a journal into the status. Nothing from a node is trusted to be bounded or printable.
func (s *scope) record(journal job.Journal) {
	status := &s.upgrade.Status
	if len(journal.Steps) > 0 {
		status.Step = outcome.OneLine(journal.Steps[len(journal.Steps)-1].Name)
	}
	timeSteps(status, journal.Steps)
	if journal.Method == job.OneRestart || journal.Method == job.Stock {
		status.Method = inplacev1.Method(journal.Method)
	}
	status.NodeChanged = status.NodeChanged || journal.Changed
	status.RolledBack = journal.RolledBack
	s.recordReboot(journal)
	if status.Phase != inplacev1.MachineUpgradeCleaningUp {
		status.Log = tail.Of(journal.Log) // It is the upgrade's log that is worth keeping.
	}
	if journal.Failure != nil {
		status.ComponentLog = tail.Of(journal.Failure.Log[:min(len(journal.Failure.Log), job.MaxComponentLogLines)])
	}
	if journal.Facts != nil {
		status.HoldsVirtualIP, status.LeadsEtcd = journal.Facts.HoldsVirtualIP, journal.Facts.LeadsEtcd
	}
	if journal.Facts != nil && status.Phase == inplacev1.MachineUpgradeStaging {
		// An earlier attempt's warnings may no longer hold.
		status.Warnings, status.Forecast = nil, forecastOf(journal.Facts.Forecast)
		s.recordChores(journal)
	}
	if journal.Changed {
		// The agent renews admin.conf before its first change, and a rollback keeps the new one.
		status.Warnings = slices.DeleteFunc(status.Warnings, func(f inplacev1.Finding) bool { return f.Check == string(job.CertificateExpired) })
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
func (s *scope) running(current jobrunner.Run) outcome.Outcome {
	if journal := current.Journal; journal != nil && journal.State == job.Running && journal.RollbackFailure != nil {
		return outcome.Stalled(string(job.EtcdQuorumAtRisk), s.about(fmt.Sprintf("%s. Its rollback goes on by itself once etcd can spare the member: %s. Repair the other members.",
			failureOf(journal).Message, journal.RollbackFailure.Message)))
	}
	reconnected := current.Journal != nil && s.upgrade.Status.Phase == inplacev1.MachineUpgradeUpgrading
	if before := outcome.Of(s.upgrade); before.Stalled && current.Setbacks > 0 && !reconnected {
		return before
	}
	result := s.working(outcome.NoTimer)
	if journal := current.Journal; journal != nil && journal.Waiting != "" {
		result.Message += " It waits: " + outcome.OneLine(journal.Waiting)
	}
	return result
}

// setback is the outcome of an attempt that will be repeated.
func (s *scope) setback(current jobrunner.Run, access policy.Access) outcome.Outcome {
	if current.Err != nil {
		s.upgrade.Status.Findings = nil // They would be shown in the place of this.
		reason := transport.ReasonOf(current.Err)
		return outcome.Stalled(string(reason), s.about(fmt.Sprintf("%v. %s", current.Err, access.Remedy(reason))))
	}
	return s.blockedBy(failureOf(current.Journal))
}

// failed is the outcome of a job that ended without success, and is not repeated.
func (s *scope) failed(journal *job.Journal) outcome.Outcome {
	if s.upgrade.Spec.DryRun {
		return s.endDryRun(s.blockedBy(failureOf(journal)))
	}
	failure, state, logs := failureOf(journal), "The node was not changed.", "status.log"
	switch status := s.upgrade.Status; {
	case status.RolledBack && journal.Irreversible:
		state = "The node was rolled back, and works. Its packages stay, since they are never rolled back."
	case journal.Irreversible && journal.RollbackFailure == nil:
		state = "Nothing was rolled back: packages never are, and all that came before them had been verified."
	case status.RolledBack:
		state = "The node was rolled back, and works."
	case journal.RollbackFailure != nil:
		state = fmt.Sprintf("The node may be partly upgraded, since its rollback failed too (%.150s).", journal.RollbackFailure.Message)
	case status.NodeChanged:
		state = "The node may be partly upgraded."
	}
	if failure.Reason == job.LocalChanges {
		state += " To lose those settings, add LocalChanges to spec.ignoreChecks of a ClusterUpgrade."
	}
	if len(failure.Log) > 0 {
		logs = "status.componentLog"
	}
	result := outcome.Stalled(string(failure.Reason), s.about(fmt.Sprintf(
		"%s. %s Read %s of MachineUpgrade/%s, correct the cause, and delete that MachineUpgrade to try again.",
		failure.Message, state, logs, s.upgrade.Name)))
	s.list(failure.Findings, fmt.Sprintf(" %s Afterwards, delete MachineUpgrade/%s to try again.", state, s.upgrade.Name))
	result.LookAgain = outcome.AtOnce // To deal with the marks.
	return result
}
