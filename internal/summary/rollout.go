package summary

import (
	"fmt"
	"slices"
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Rollout is a plan under a policy's rules, before its start.
type Rollout struct {
	Snapshot *capi.Snapshot
	Rules    policy.Rules
	Hops     []plan.Hop
}

// Waits warns of what the request, to that final version, would wait for if it started now.
func (r Rollout) Waits(request inplacev1.ClusterUpgradeSpec, final version.Version, now time.Time) (findings []plan.Finding) {
	for _, pool := range r.Snapshot.Pools {
		if awaited := r.unapproved(pool, request.Approved, final); len(awaited) > 0 {
			findings = append(findings, plan.Finding{Severity: plan.Warning, Check: "NeedsApproval", Object: pool.ID, Message: fmt.Sprintf(
				"will wait for approval before it goes to %s. Give that then, or ahead with --approve or in spec.approved.", strings.Join(awaited, " and to "))})
		}
	}
	until, closed := r.Rules.Windows.Closed(now)
	if closed && !request.IgnoreWindows && slices.ContainsFunc(r.Hops, func(hop plan.Hop) bool { return len(hop.Machines) > 0 }) {
		_, name, _ := strings.Cut(r.Rules.Pinned.Policy, "/")
		findings = append(findings, plan.Finding{Severity: plan.Warning, Check: "OutsideWindow", Object: "UpgradePolicy/" + name, Message: fmt.Sprintf(
			"has no window open, so the upgrade will only stage for now. %s An urgent upgrade takes --ignore-windows, or spec.ignoreWindows.", rollout.NextOpening(until))})
	}
	return findings
}

// unapproved returns the versions of the pool's hops in which a machine lacks an approval that it needs.
func (r Rollout) unapproved(pool *capi.Pool, approvals rollout.Approvals, final version.Version) (versions []string) {
	if !r.Rules.NeedsApproval(pool) {
		return nil
	}
	named, labels := map[string]bool{}, map[string]string{}
	for _, entry := range approvals {
		named[entry] = true
	}
	for _, machine := range pool.Machines {
		labels[machine.Name] = machine.Labels[inplacev1.ApprovedLabel]
	}
	for _, hop := range r.Hops {
		waits := func(machine string) bool {
			return !named[machine] && !rollout.LabelApproves(labels[machine], hop.To, final)
		}
		if hop.Pool == pool.ID && !approvals.CoverHop(hop) && slices.ContainsFunc(hop.Machines, waits) {
			versions = append(versions, hop.To.String())
		}
	}
	return versions
}
