package clusterupgrade

import (
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/addons"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// report writes the status and, if the upgrade has come to something new, an event on it and on its Cluster.
func (r *Reconciler) report(ctx context.Context, s *scope, before *inplacev1.ClusterUpgradeStatus, next decision) error {
	upgrade, status := s.upgrade, &s.upgrade.Status
	switch {
	case finished(upgrade):
	case s.abandoned:
		next.Message = "Abandoning. " + next.Message
	case s.successor != "":
		next.Message = fmt.Sprintf("Cancelling, once that is safe. The request for %q starts afterwards. %s", s.successor, next.Message)
	case s.cancelled:
		next.Message = "Cancelling, once that is safe. " + next.Message
	case s.suspended && !s.dryRun && next.phase != inplacev1.ClusterUpgradeSuspended:
		next.Message = "Suspending, once the work under way has ended. " + next.Message
	}
	news := next.SetConditions(upgrade)
	status.ObservedGeneration, status.Phase, status.Message = upgrade.Generation, next.phase, outcome.Of(upgrade).Message
	if next.Stalled && next.action != conclude {
		status.Phase = inplacev1.ClusterUpgradeStalled
	}
	switch {
	case finished(upgrade) && next.action != conclude:
		status.Findings = summary.Findings(slices.Concat(s.machines.warnings(), s.failedHooks(), s.addOns.warnings, s.addOns.coreDNS.Warnings(), s.stillTrue(before.Findings, next)), summary.MaxFindings)
	case s.planned || len(s.refusals) > 0:
		status.Findings = summary.Findings(append(s.allFindings(), s.stillTrue(before.Findings, next)...), summary.MaxFindings)
	}
	if s.started && status.StartedAt.IsZero() {
		status.StartedAt = metav1.Now() // From here on, the CRD refuses a change of the version.
	}
	if !s.final.IsZero() {
		status.Version = s.final.String()
	}
	if s.dryRun {
		s.reportDryRun(status)
	} else {
		s.reportWay(status)
	}

	// The estimate moves with the clock, so it is written only along with progress.
	if before.ExpectedAt.IsZero() == status.ExpectedAt.IsZero() {
		before.ExpectedAt = status.ExpectedAt
	}
	if next.fleeting() {
		before.Message, before.Conditions = status.Message, status.Conditions // Likewise.
	}
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	if err := r.Client.Status().Update(ctx, upgrade); err != nil {
		return errors.Wrap(client.IgnoreNotFound(err), "writing the status")
	}
	if news || next.action == drainMachine {
		r.events.Eventf(upgrade, nil, next.EventType(), next.Reason, "UpgradeInPlace", "%s", status.Message)
		if s.cluster != nil {
			r.events.Eventf(s.cluster, upgrade, next.EventType(), next.Reason, "UpgradeInPlace", "%s: %s", upgrade.Name, status.Message)
		}
	}
	return nil
}

func (s *situation) reportWay(status *inplacev1.ClusterUpgradeStatus) {
	if s.planned && (len(s.refusals) == 0 || !s.started) {
		status.Hops = s.reportHops(status.Hops)
	}
	if s.machines != nil {
		status.Progress = s.reportProgress(status.Hops)
	}
	status.ExpectedAt = s.reportExpectedAt(status)
	status.NextWindowAt = metav1.Time{}
	if !s.cancelled && status.FinishedAt.IsZero() {
		status.NextWindowAt = metav1.NewTime(s.nextWindow)
	}
}

// reportHops merges the plan, which holds only what is left, into the hops reported before.
func (s *situation) reportHops(reported []inplacev1.Hop) []inplacev1.Hop {
	hops := slices.DeleteFunc(slices.Clone(reported), func(hop inplacev1.Hop) bool {
		_, exists := s.pools[hop.Pool]
		return !exists || !s.started
	})
	for i, hop := range hops {
		hops[i].Remaining, hops[i].HandedBack = 0, hop.Pool != s.hold.Pool || hop.To != s.target.String()
	}
	for _, planned := range s.way {
		left := summary.Outline(planned)
		if i := slices.IndexFunc(hops, func(hop inplacev1.Hop) bool { return hop.Pool == left.Pool && hop.To == left.To }); i >= 0 {
			hops[i].Remaining, hops[i].HandedBack = left.Remaining, false
		} else {
			hops = append(hops, left)
		}
	}
	return hops
}

func (s *situation) reportProgress(hops []inplacev1.Hop) string {
	done := len(s.earlier) + len(s.machines.where(verified))
	total := done
	for _, hop := range hops {
		total += int(hop.Remaining)
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", done, total)
}

// reportExpectedAt is zero unless the upgrade is on its way to success.
func (s *situation) reportExpectedAt(status *inplacev1.ClusterUpgradeStatus) metav1.Time {
	if s.cancelled || len(s.machines) == 0 || !slices.Contains([]inplacev1.ClusterUpgradePhase{
		inplacev1.ClusterUpgradeStaging, inplacev1.ClusterUpgradeUpgrading, inplacev1.ClusterUpgradeHandingBack,
	}, status.Phase) {
		return metav1.Time{}
	}
	if !s.planned && status.ExpectedAt.After(s.now) {
		return status.ExpectedAt // Only the plan has the pace and the later hops.
	}
	return metav1.NewTime(s.now.Add(s.timeLeft(status.Hops)))
}

// failedHooks are for the record of an upgrade that has ended, in which nothing blocks any more.
func (s *situation) failedHooks() []plan.Finding {
	findings := s.hookFindings()
	for i := range findings {
		findings[i].Severity = plan.Warning
	}
	return findings
}

// stillTrue returns the warnings about what comes after a hand-back. They can be observed only before it, and
// lapse with a cancel before any machine was upgraded.
func (s *situation) stillTrue(reported []inplacev1.Finding, next decision) []plan.Finding {
	if !s.started || (next.action == cancel && len(s.earlier) == 0 && len(s.machines.where(verified)) == 0) {
		return nil
	}
	var kept []plan.Finding
	for _, f := range reported {
		if f.Check == preflight.OldImageCheck || f.Check == preflight.AppliedVersionCheck || f.Check == addons.KeptCheck || (f.Check == plan.LeftBehindCheck && next.action == succeed) {
			kept = append(kept, plan.Finding{Severity: plan.Warning, Check: f.Check, Object: f.Object, Message: f.Message})
		}
	}
	return kept
}
