package clusterupgrade

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	releases "github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// plannedPools returns the pools as the planner takes them.
func (s *scope) plannedPools() []plan.Pool {
	var pools []plan.Pool
	for _, objects := range s.snapshot.Pools {
		pool := plan.Pool{ID: objects.ID, Role: plan.Worker, Declared: declared(objects.Version())}
		if objects.IsControlPlane() {
			pool.Role, pool.Due = plan.ControlPlane, (s.certificates != nil && s.certificates.Undeclared) || s.addOns.coreDNS.Due()
		}
		if template := s.finalTemplates[objects.ID]; template.Name != "" {
			pool.SwapsTemplate = template.Name != objects.TemplateRef().Name
		}
		for _, machine := range objects.Machines {
			pool.Machines = append(pool.Machines, s.plannedMachine(machine))
		}
		pools = append(pools, pool)
	}
	// A pool that was deleted since the start has nothing left to do.
	for _, name := range s.upgrade.Spec.Pools {
		if s.started && !slices.ContainsFunc(pools, func(p plan.Pool) bool { return p.Named(name) }) {
			pools = append(pools, plan.Pool{ID: name, Role: plan.Worker})
		}
	}
	return pools
}

func (s *scope) plannedMachine(object *clusterv1.Machine) plan.Machine {
	machine := plan.Machine{Name: object.Name, Declared: declared(object.Spec.Version), Running: s.running(object), Unfinished: capi.BetweenVersions(object)}
	machine.Due, machine.First = s.due(object), (capi.Unfinished(object) && !machine.Unfinished) || s.expired(object)
	if m := s.machines[object.Name]; m != nil {
		machine.Unfinished = machine.Unfinished || (!m.Spec.KeepsVersion && (leftChanged(m) || restarts(m)))
		// Both stand still from staging until the machine's turn, so the order does too.
		machine.Last, machine.LeadsEtcd = m.Status.HoldsVirtualIP, m.Status.LeadsEtcd
	}
	return machine
}

// observePools notes where each pool stands.
func (s *scope) observePools(rollouts map[string]string) {
	s.pools = map[string]pool{}
	for _, objects := range s.snapshot.Pools {
		standing := pool{controlPlane: objects.IsControlPlane(), rollout: rollouts[objects.ID], pace: s.rules.Pace(objects), hooks: s.rules.HooksOf(objects)}
		for _, object := range objects.Machines {
			machine := s.plannedMachine(object)
			standing.machines = append(standing.machines, machine.Name)
			if !machine.Runs(s.target) {
				standing.behind = append(standing.behind, machine.Name)
			}
			standing.touched = standing.touched || machine.Touched(s.target) || (s.verifiedAtTarget(machine.Name) && len(machine.Running) == 0)
		}
		standing.remaining = standing.behind
		if s.planned && len(s.refusals) == 0 {
			if !standing.controlPlane {
				standing.remaining = nil
			}
			if i := slices.IndexFunc(s.way, func(hop plan.Hop) bool { return hop.Pool == objects.ID && hop.To.Equal(s.target) }); i >= 0 {
				standing.remaining = s.way[i].Machines
			}
		}
		if len(standing.behind) == 0 && len(standing.remaining) > 0 && objects.Version() == s.target.String() {
			standing.touched = standing.controlPlane && s.mustFinishRenewal()
		}

		if objects.ID == s.hold.Pool {
			writes := s.heldHandBack(objects, standing)
			standing.unrecorded, standing.changesTemplates = !writes.Done(), writes.ChangesTemplates()
		} else {
			standing.unrecorded = !s.handBack(objects, standing).Done()
		}
		standing.undeclared = !standing.controlPlane && s.declaresNow(objects) && !objects.Declares(s.handBackTo())
		s.pools[objects.ID] = standing
	}
}

// running returns what the Machine's node runs, with a vendor's own spelling of a version on the way turned into ours.
func (s *scope) running(machine *clusterv1.Machine) []version.Version {
	if s.state.Nodes == nil && s.onRecordAsUpgraded(machine) {
		return []version.Version{s.target}
	}
	known := append([]version.Version{s.final}, s.via...)
	// Workers may have to catch up to it. Within the final minor, the spelling may be what tells two builds apart.
	if present := declared(s.snapshot.ControlPlane.Spec.Version); !present.IsZero() && !present.SameMinor(s.final) {
		known = append(known, present)
	}
	running := slices.Clone(s.state.Nodes[machine.Status.NodeRef.Name].Running)
	for i := range running {
		if j := slices.IndexFunc(known, func(v version.Version) bool { return s.is(running[i], v) }); j >= 0 {
			running[i] = known[j]
		}
	}
	return running
}

func (s *situation) verifiedAtTarget(machine string) bool {
	m := s.machines[machine]
	return m != nil && verified(m) && m.Spec.Version == s.target.String()
}

// onRecordAsUpgraded has to do for an abandon without the workload cluster.
func (s *situation) onRecordAsUpgraded(machine *clusterv1.Machine) bool {
	if s.verifiedAtTarget(machine.Name) {
		return true
	}
	reported := ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion
	return machine.Spec.Version == s.target.String() || (reported != "" && s.isTarget(declared(reported)))
}

func (s *situation) isTarget(running version.Version) bool { return s.is(running, s.target) }

// is reports whether a program that says it is the running version belongs to that release.
func (s *situation) is(running, release version.Version) bool {
	return releases.Runs(running, release, s.artifactsOf(release))
}

// declaresBefore reports whether worker pools get the version ahead of their Machines. In a topology they must, or
// its controller would give it to them, with a rollout.
func (s *scope) declaresBefore() bool {
	return s.cluster.Spec.Topology.IsDefined() || s.rules.DeclaresBefore()
}

func (s *scope) declaresNow(workers *capi.Pool) bool {
	selected := plan.Request{Pools: s.upgrade.Spec.Pools}.Selects(plan.Pool{ID: workers.ID})
	return s.only == "" && s.declaresBefore() && (selected || s.snapshot.InTopology(workers)) && s.snapshot.DeferredBy(workers) == ""
}

func (s *scope) handBackTo() capi.HandBackTo {
	to := capi.HandBackTo{Version: s.target, Downgrade: s.upgrade.Spec.AllowDowngrade, Templates: s.templates}
	to.Certificates, to.Renewing = s.certificates, s.only == inplacev1.ScopeCertificates
	if s.state.Nodes == nil && !s.snapshot.SANsHalfWritten() {
		to.Certificates = nil // An abandon without the workload cluster cannot finish that, so it does not begin.
	}
	to.CoreDNS = s.coreDNSPin()
	// A topology would put the tag of its class back.
	if !s.cluster.Spec.Topology.IsDefined() {
		to.CoreDNSTag = workload.ImageTag(s.state.CoreDNSImage)
	}
	return to
}

// handBack returns the writes for the pool alone, as it stands.
func (s *scope) handBack(objects *capi.Pool, standing pool) *capi.HandBack {
	to := s.handBackTo()
	to.Except = standing.behind
	if objects.IsControlPlane() {
		to.DeclareAnyway = s.abandoned && objects.ID == s.hold.Pool
	} else {
		to.DeclareAnyway = s.declaresNow(objects) || len(standing.remaining) == 0
	}
	return capi.NewHandBack(objects, to)
}

// heldHandBack returns all the writes of a hold for the pool: its own, and the declarations that go with them.
func (s *scope) heldHandBack(held *capi.Pool, standing pool) *capi.HandBack {
	h, to := s.handBack(held, standing), s.handBackTo()
	if held.IsControlPlane() && len(standing.behind) > 0 && !s.abandoned {
		return h
	}
	if held.IsControlPlane() && s.cluster.Spec.Topology.IsDefined() {
		h.DeclareTopology(s.cluster, to)
	}
	for _, other := range s.snapshot.Pools {
		if other != held && !other.IsControlPlane() {
			h.Declare(other, to, s.declaresNow(other))
		}
	}
	return h
}
