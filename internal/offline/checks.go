package offline

import (
	"fmt"
	"slices"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// check runs those of the manager's checks that need only Cluster API's objects.
func (p *path) check(s *capi.Snapshot, r plan.Request, way plan.Plan) []plan.Finding {
	nodes, etcdProblems := nodesOf(s)
	skipped := map[string]bool{}
	for _, name := range r.Skip {
		skipped[name] = true
	}
	ofMachines := slices.Concat(preflight.Upgradable(s, nodes, r.Target), preflight.Healthy(s, nodes), preflight.Settled(s, rolloutsOf(s)))
	ofMachines = slices.DeleteFunc(ofMachines, func(f plan.Finding) bool {
		name, isMachine := strings.CutPrefix(f.Object, machineKind+"/")
		return isMachine && skipped[name]
	})

	findings := slices.Concat(preflight.Unpaused(s), ofMachines, preflight.EtcdHealthy(s, etcdProblems), incomplete(s))
	if !s.Cluster.DeletionTimestamp.IsZero() {
		findings = append(findings, plan.Finding{Severity: plan.Error, Check: "Deleting", Object: capi.ID(s.Cluster), Message: "is being deleted, and so is not upgraded."})
	}
	var (
		stops []version.Version
		last  []plan.Hop
	)
	for _, hop := range way.Hops {
		if hop.Role == plan.ControlPlane && !hop.From.Equal(hop.To) {
			stops = append(stops, hop.To)
		}
		if hop.To.Equal(r.Target) {
			last = append(last, hop)
		}
	}
	if s.Cluster.Spec.Topology.IsDefined() && len(way.Hops) > 0 && !r.KeepsVersions {
		leavesBehind := slices.ContainsFunc(way.Findings, func(f plan.Finding) bool { return f.Check == plan.LeftBehindCheck })
		findings = slices.Concat(findings, preflight.WholeTopology(s, r.Target, stops, leavesBehind), p.checkStops(s, stops, skipped), checkTopology(s, r, last))
	}
	return slices.Concat(findings, preflight.Settings(s, stops), preflight.Afterwards(s, last, nil))
}

// checkStops finds what would keep a topology from going on to one of its stops.
func (p *path) checkStops(s *capi.Snapshot, stops []version.Version, skipped map[string]bool) []plan.Finding {
	if len(stops) == 0 {
		return nil
	}
	findings := preflight.SkippedInTopology(s, skipped)
	if p.catalog == nil {
		return findings
	}
	for _, stop := range stops[:len(stops)-1] {
		listed, _ := release.Find(p.catalog, stop)
		findings = append(findings, preflight.StopInTopology(s, stop, listed.Artifacts)...)
	}
	return findings
}

func checkApprovals(s *capi.Snapshot, hops []plan.Hop, approvals rollout.Approvals) (findings []plan.Finding) {
	pools, _ := poolsOf(s) // Its error has ended the plan already.
	for _, entry := range approvals.Unknown(pools, hops) {
		findings = append(findings, plan.Finding{
			Severity: plan.Warning, Check: "InvalidApproval", Object: capi.ID(s.Cluster),
			Message: fmt.Sprintf("has no Machine, pool or hop %q to approve. Correct or remove that entry.", entry),
		})
	}
	return findings
}

func checkTopology(s *capi.Snapshot, r plan.Request, hops []plan.Hop) (findings []plan.Finding) {
	if capi.Claimant(s.Cluster) == "" {
		findings = preflight.TopologySettled(s, r.Target)
	}
	// A Cluster that was saved without its status has not thereby failed to be reconciled.
	if len(s.Cluster.Status.Conditions) == 0 || s.Cluster.Generation == 0 {
		findings = slices.DeleteFunc(findings, func(f plan.Finding) bool { return f.Check == "TopologyNotReconciled" })
	}
	for _, hop := range hops {
		if by := s.DeferredBy(s.Pool(hop.Pool)); by != "" {
			findings = append(findings, preflight.Deferred(hop.Pool, by))
		}
	}
	return append(findings, preflight.SkippedHooks(s, nil))
}

// unchecked says what only the live cluster can tell.
func (o *Objects) unchecked(s *capi.Snapshot) plan.Finding {
	left := []string{"access to the nodes", "their settings, disks and certificates", "etcd", "add-ons", "APIs in use", "the downloads"}
	if s.Cluster.Spec.Topology.IsDefined() {
		left = append(left, "the class's patches")
	}
	left = append(left, o.unread...)
	var assumed string
	if len(all[*inplacev1.UpgradePolicy](o, "")) == 0 {
		assumed = " No UpgradePolicy was among the objects, so the plan assumes the defaults."
	}
	return plan.Finding{
		Severity: plan.Warning, Check: "NotChecked", Object: capi.ID(s.Cluster),
		Message: "was planned from Cluster API's objects alone. A dry run on the live cluster also checks " + strings.Join(left[:len(left)-1], ", ") + " and " + left[len(left)-1] + "." + assumed,
	}
}
