package clusterupgrade

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// check runs the checks that need nothing more than what every reconcile observes.
func (s *scope) check(way plan.Plan, rollouts map[string]string) {
	busy := s.unlessRenewing(s.unlessSkipped(preflight.Settled(s.snapshot, rollouts)))
	if s.insideControlPlaneHop() {
		// What Cluster API has to do in other pools cannot end before the hold does.
		busy = slices.DeleteFunc(busy, func(f plan.Finding) bool { return !s.snapshot.Pool(s.hold.Pool).Has(f.Object) })
	}
	s.health = s.unlessSkipped(preflight.Healthy(s.snapshot, s.state))
	unhealthy := s.unlessRenewing(s.health)
	if s.recovering || s.now.Sub(s.machines.lastProgress()) > holdPatience {
		s.health = unhealthy // Until then, a release also waits for the workers that a renewal may have upset.
	}
	for _, node := range s.state.Nodes {
		s.starting = append(s.starting, node.Starting...)
	}
	unsupported := s.unlessRenewing(s.unlessSkipped(preflight.Upgradable(s.snapshot, s.state, s.final)))
	approvals := s.observeMembers()
	s.findings = s.withinPace(slices.Concat(
		preflight.Unpaused(s.snapshot), busy, s.checkTopology(), unhealthy, unsupported, preflight.AddOns(s.state),
		way.Findings, s.checkWay(way), approvals, s.checkCertificates(), s.checkCoreDNS(), s.templateFindings, s.deferrals,
	))
	// Inside the hop, nothing is asked of the rules that were not pinned.
	if !s.pinned || !s.insideControlPlaneHop() {
		s.findings = append(s.findings, s.invalidRules...)
	}
	if !s.started || s.target.Equal(s.final) {
		last := slices.DeleteFunc(slices.Clone(way.Hops), func(hop plan.Hop) bool {
			return !hop.To.Equal(s.final) || (hop.From.Equal(hop.To) && !s.changesVersion(hop))
		})
		s.findings = append(s.findings, preflight.Afterwards(s.snapshot, last, s.finalTemplates)...)
	}

	s.outOfReach = map[string]bool{}
	for _, machine := range s.snapshot.Machines {
		_, joined := s.state.Nodes[machine.Status.NodeRef.Name]
		s.outOfReach[machine.Name] = !joined || !machine.DeletionTimestamp.IsZero() || capi.PausedByOthers(s.cluster)
	}
	for _, finding := range unsupported {
		if name, isMachine := strings.CutPrefix(finding.Object, "Machine/"); isMachine {
			s.outOfReach[name] = true
		}
	}
}

// changesVersion tells a hop that has more to it than maintenance.
func (s *scope) changesVersion(hop plan.Hop) bool {
	return s.finalTemplates[hop.Pool].Name != "" || slices.ContainsFunc(hop.Machines, func(name string) bool { return !s.members[name].planned.Runs(hop.To) })
}

func (s *scope) checkTopology() []plan.Finding {
	if !s.cluster.Spec.Topology.IsDefined() || len(s.way) == 0 || s.hold.State == capi.Paused || s.only != "" {
		return nil
	}
	stops := s.controlPlaneStops()
	found := preflight.WholeTopology(s.snapshot, s.final, stops, s.leavesBehind)
	if len(stops) > 0 {
		found = append(found, preflight.SkippedInTopology(s.snapshot, s.skipped)...)
		for _, stop := range stops[:len(stops)-1] {
			found = append(found, preflight.StopInTopology(s.snapshot, stop, s.artifactsOf(stop))...)
		}
	}
	switch {
	case !s.started:
		return append(found, preflight.TopologySettled(s.snapshot, s.target)...)
	case s.way[0].Role == plan.ControlPlane && len(s.earlier) > 0:
		// Cluster API's webhook takes the next version only once it has seen the whole Cluster at the last.
		return append(found, preflight.TopologyReconciled(s.snapshot, false)...)
	default:
		return found
	}
}

// unlessSkipped excuses the skipped workers. Nothing excuses the control plane.
func (s *scope) unlessSkipped(findings []plan.Finding) []plan.Finding {
	return slices.DeleteFunc(findings, func(f plan.Finding) bool {
		name, isMachine := strings.CutPrefix(f.Object, "Machine/")
		return isMachine && s.skipped[name] && !s.snapshot.Pools[0].Has(f.Object)
	})
}

// observeEtcd adds what is wrong with etcd to the situation. An external etcd is not ours to ask.
func (r *Reconciler) observeEtcd(ctx context.Context, s *scope) error {
	if s.etcdAsked || !s.planned || s.recovering || s.unobserved || s.snapshot.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.IsDefined() {
		return nil
	}
	s.etcdAsked = true
	problems, err := s.workload.EtcdProblems(ctx, slices.Sorted(maps.Keys(s.snapshot.ControlPlaneNodes())))
	found := preflight.EtcdHealthy(s.snapshot, problems)
	s.health, s.findings = append(s.health, found...), append(s.findings, found...)
	return err
}
