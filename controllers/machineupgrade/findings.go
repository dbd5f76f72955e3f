package machineupgrade

import (
	"cmp"
	"fmt"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// The CRD's bounds.
const (
	maxFindings   = 20
	maxForecasts  = 11
	maxComponents = 10
)

// remedies are for the findings that bring none of their own.
var remedies = map[job.Reason]string{
	job.VersionNotFound:  "Publish that version at the source, or request one that it has.",
	job.ChecksumMismatch: "Repair that file at the source, or its checksum there or in the ReleaseCatalog.",
	job.DownloadFailed:   "Check that the node can reach the source in the UpgradePolicy.",
	job.ImagePullFailed:  "Check that the registry has that image and that the node can reach it.",
	job.NodeBusy:         "Let the other job end.",
	job.DiskFull:         "Free space on the node.",
	job.KubeletSettings:  "Correct that on the node, or add KubeletSettings to spec.ignoreChecks of a ClusterUpgrade.",
	job.LocalChanges:     "Put those settings in the kubeadm configuration or its patches, undo them, or add LocalChanges to spec.ignoreChecks of a ClusterUpgrade.",
}

func explain(found job.Finding) string {
	return fmt.Sprintf("%s. %s", found.Message, cmp.Or(found.Remedy, remedies[found.Reason], "Correct that on the node."))
}

// blockedBy is the outcome of a job that has changed nothing and failed.
func (s *scope) blockedBy(failure job.Failure) outcome.Outcome {
	s.list(failure.Findings, "")
	first := job.Finding{Reason: failure.Reason, Message: failure.Message}
	if len(failure.Findings) > 0 {
		first.Remedy = failure.Findings[0].Remedy
	}
	return outcome.Stalled(string(first.Reason), s.about(explain(first)))
}

// list makes these the status's findings, each with the same last words.
func (s *scope) list(findings []job.Finding, lastWords string) {
	s.upgrade.Status.Findings = nil
	for _, found := range findings[:min(len(findings), maxFindings)] {
		if !isName(string(found.Reason)) {
			found.Reason = job.StepFailed
		}
		s.add(string(found.Reason), explain(found)+lastWords)
	}
}

func (s *scope) add(check, message string) {
	s.upgrade.Status.Findings = append(s.upgrade.Status.Findings, inplacev1.Finding{
		Severity: string(plan.Error), Check: check, Object: "Machine/" + s.upgrade.Spec.MachineName, Message: outcome.OneLine(message),
	})
}

func forecastOf(reported []job.Forecast) (forecast []inplacev1.HopForecast) {
	for _, hop := range reported[:min(len(reported), maxForecasts)] {
		entry := inplacev1.HopForecast{Version: outcome.OneLine(hop.Version)}
		for _, change := range hop.Changes[:min(len(hop.Changes), maxComponents)] {
			entry.Components = append(entry.Components, inplacev1.Component{
				Name: outcome.OneLine(change.Name), From: outcome.OneLine(change.From), To: outcome.OneLine(change.To), PointOfNoReturn: change.PointOfNoReturn,
			})
		}
		forecast = append(forecast, entry)
	}
	return forecast
}
