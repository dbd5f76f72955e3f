package offline

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// Result is a Cluster's plan.
type Result struct {
	Namespace, Cluster string

	// Status has the version, the hops, all findings and the estimate.
	Status inplacev1.ClusterUpgradeStatus
}

// Plan plans the request, to start now. An empty namespace or cluster name stands for the only one. Every error is one of the
// input: what blocks the upgrade is a finding.
func (o *Objects) Plan(namespace string, request inplacev1.ClusterUpgradeSpec, now time.Time) (Result, error) {
	cluster, err := o.chooseCluster(namespace, request.ClusterName)
	if err != nil {
		return Result{}, err
	}
	s, err := o.snapshot(cluster)
	if err != nil {
		return Result{}, err
	}
	rules, findings, err := o.rulesFor(cluster, request.PolicyName)
	if err != nil {
		return Result{}, err
	}
	if request.Only == inplacev1.ScopeCertificates && s.ControlPlane != nil {
		request.Version, request.Pools = cmp.Or(request.Version, s.ControlPlane.Spec.Version), []string{s.Pools[0].ID}
	} else if request.Version == "" && request.Only == inplacev1.ScopeCertificates {
		return Result{}, errors.Errorf("%s has no KubeadmControlPlane, and so no certificates that can be renewed", capi.ID(cluster))
	}
	p := &path{rules: rules, cluster: capi.ID(cluster)}
	asked, err := p.request(s, request)
	if err != nil {
		return Result{}, err
	}

	result := Result{Namespace: namespaceOf(cluster), Cluster: cluster.Name}
	status := &result.Status
	status.Version = asked.Target.String()
	if len(p.standIns) > 0 {
		status.Version = strings.TrimSuffix(status.Version, ".0")
	}

	refusals := preflight.Supported(s)
	if s.ControlPlane != nil {
		chores := p.maintenanceOf(s, asked, request.Only, now)
		way, err := p.plan(s, &asked, chores)
		if err != nil {
			return Result{}, err
		}
		findings = slices.Concat(p.allFindings(), way.Findings, findings, p.check(s, asked, way), []plan.Finding{o.unchecked(s)})
		findings = chores.amend(findings)
		if len(refusals) == 0 && len(p.standIns) == 0 {
			planned := summary.Rollout{Snapshot: s, Rules: rules.rollout, Hops: way.Hops}
			describe(status, planned, rules.policy.Method())
			chores.describe(status.Hops, planned)
			findings = slices.Concat(findings, planned.Waits(request, asked.Target, now), checkApprovals(s, way.Hops, request.Approved))
		}
	}
	status.Findings = summary.Findings(preflight.Ignoring(append(refusals, findings...), request.IgnoreChecks), math.MaxInt)
	return result, nil
}

// request returns what is asked for in the planner's terms, with only the stops that it names.
func (p *path) request(s *capi.Snapshot, spec inplacev1.ClusterUpgradeSpec) (r plan.Request, err error) {
	// Cluster API's webhook lets no worker of a topology skip a minor, and its controller declares their version.
	hasTopology := s.Cluster.Spec.Topology.IsDefined()
	r = plan.Request{
		Pools: spec.Pools, Skip: spec.Skip, AllowDowngrade: spec.AllowDowngrade, KeepsVersions: spec.Only != "",
		EveryMinor: p.rollout.EveryMinor(), Lockstep: hasTopology, DeclareBefore: hasTopology || p.rollout.DeclaresBefore(),
	}
	if r.Target, err = p.resolve(spec.Version); err != nil {
		return r, err
	}
	var mistakes []error
	if r.Via, mistakes = clusterupgrades.Stops(spec.Via); len(mistakes) > 0 {
		return r, errors.Wrap(mistakes[0], "via")
	}
	return r, nil
}

// plan adds the missing stops to the request, and plans it.
func (p *path) plan(s *capi.Snapshot, r *plan.Request, chores *maintenance) (plan.Plan, error) {
	pools, err := poolsOf(s)
	if err != nil {
		return plan.Plan{}, err
	}
	for _, minor := range r.MissingStops(pools) {
		r.Via = append(r.Via, p.newest(minor))
	}
	versions := append(slices.Clone(r.Via), r.Target)
	// Workers may have to catch up to it. Within the target's minor, the spelling may be what tells two builds apart.
	if present := pools[0].Declared; !present.IsZero() && !present.SameMinor(r.Target) {
		versions = append(versions, present)
	}
	for _, pool := range pools {
		for _, machine := range pool.Machines {
			for i, running := range machine.Running {
				machine.Running[i] = p.ours(running, versions)
			}
		}
	}
	chores.markDue(s, pools, r.Target)
	way := r.Plan(pools)
	chores.chartCoreDNS(s, *r, way.Hops)
	if i := slices.IndexFunc(way.Findings, func(f plan.Finding) bool { return f.Check == "TooManyMinors" }); i >= 0 {
		return way, errors.New(strings.TrimSuffix(way.Findings[i].String(), "."))
	}
	for _, hop := range way.Hops {
		if chores.only != inplacev1.ScopeCertificates {
			p.checkListed(hop, r.Target)
		}
	}
	return way, nil
}

func describe(status *inplacev1.ClusterUpgradeStatus, planned summary.Rollout, method inplacev1.Method) {
	withKubeProxy := !metav1.HasAnnotation(planned.Snapshot.ControlPlane.ObjectMeta, controlplanev1.SkipKubeProxyAnnotation)
	for _, hop := range planned.Hops {
		status.Hops = append(status.Hops, summary.Hop(hop, planned.Rules.Pinned.Drain.When, withKubeProxy))
	}
	if len(planned.Hops) > 0 {
		status.Estimate = &metav1.Duration{Duration: planned.Estimate(func(role plan.Role) time.Duration { return summary.UsualTurn(role, method) })}
	}
}
