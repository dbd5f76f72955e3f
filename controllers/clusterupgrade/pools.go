package clusterupgrade

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	releases "github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// observePools notes where each pool stands, and returns the pools as the plan takes them.
func (s *scope) observePools(rollouts map[string]string) []plan.Pool {
	s.pools = map[string]pool{}
	var pools []plan.Pool
	for _, objects := range s.snapshot.Pools {
		observed := plan.Pool{ID: objects.ID, Role: plan.Worker, Declared: declared(objects.Version())}
		if template := s.templates[objects.ID]; template.Name != "" {
			observed.SwapsTemplate = template.Name != objects.TemplateRef().Name
		}
		standing := pool{controlPlane: objects.IsControlPlane(), rollout: rollouts[objects.ID]}
		if standing.controlPlane {
			observed.Role = plan.ControlPlane
		}
		for _, object := range objects.Machines {
			machine := plan.Machine{Name: object.Name, Declared: declared(object.Spec.Version), Running: s.running(object), Unfinished: capi.Unfinished(object)}
			if m := s.machines[object.Name]; m != nil {
				machine.Unfinished = machine.Unfinished || leftChanged(m)
				// Both stand still from staging until the machine's turn, so the order does too.
				machine.Last, machine.LeadsEtcd = m.Status.HoldsVirtualIP, m.Status.LeadsEtcd
				standing.touched = standing.touched || (verified(m) && len(machine.Running) == 0)
			}
			if !machine.Runs(s.target) {
				standing.remaining = append(standing.remaining, machine.Name)
			}
			standing.touched = standing.touched || machine.Touched(s.target)
			observed.Machines = append(observed.Machines, machine)
		}
		if objects.ID == s.hold.Pool {
			writes := s.heldHandBack(objects, standing.remaining)
			standing.unrecorded, standing.changesTemplates = !writes.Done(), writes.ChangesTemplates()
		} else {
			standing.unrecorded = !s.handBack(objects, standing.remaining).Done()
		}
		standing.undeclared = !standing.controlPlane && s.declaresNow(objects) && !objects.Declares(s.handBackTo())
		s.pools[objects.ID] = standing
		pools = append(pools, observed)
	}
	return pools
}

// running returns what the Machine's node runs, with a vendor's own spelling of the target turned into ours.
func (s *scope) running(machine *clusterv1.Machine) []version.Version {
	if s.state.Nodes == nil && s.onRecordAsUpgraded(machine) {
		return []version.Version{s.target}
	}
	running := slices.Clone(s.state.Nodes[machine.Status.NodeRef.Name].Running)
	for i := range running {
		if s.isTarget(running[i]) {
			running[i] = s.target
		}
	}
	return running
}

// onRecordAsUpgraded has to do for an abandon without the workload cluster.
func (s *situation) onRecordAsUpgraded(machine *clusterv1.Machine) bool {
	if m := s.machines[machine.Name]; m != nil && verified(m) {
		return true
	}
	reported := ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion
	return machine.Spec.Version == s.target.String() || (reported != "" && s.isTarget(declared(reported)))
}

func (s *situation) isTarget(running version.Version) bool {
	return releases.Runs(running, s.target, s.artifacts)
}

// observeHops takes the plan's hops, except those that the topology puts off, and works out which pools to reserve.
func (s *scope) observeHops(hops []plan.Hop) {
	var awaiting []string
	for _, hop := range hops {
		awaiting = append(awaiting, hop.Pool)
		if by := s.snapshot.DeferredBy(s.snapshot.Pool(hop.Pool)); by != "" {
			s.deferrals = append(s.deferrals, preflight.Deferred(hop.Pool, by))
		} else {
			s.hops = append(s.hops, hop)
		}
	}
	// The reservation may be why. Until the upgrade has started, a change of the topology goes first.
	if !s.started && s.snapshot.TopologyFails() {
		awaiting = nil
	}
	s.reservation = s.snapshot.Reservation(awaiting)
	s.unreserved = !s.reservation.Done()
}

// declaresBefore reports whether worker pools get the version ahead of their Machines. In a topology they must, or
// its controller would give it to them, with a rollout.
func (s *scope) declaresBefore() bool {
	return s.cluster.Spec.Topology.IsDefined() || (s.policy != nil && s.policy.DeclaresBefore())
}

func (s *scope) declaresNow(workers *capi.Pool) bool {
	return s.declaresBefore() && s.snapshot.DeferredBy(workers) == ""
}

func (s *scope) handBackTo() capi.HandBackTo {
	to := capi.HandBackTo{Version: s.target, Downgrade: s.upgrade.Spec.AllowDowngrade, Templates: s.templates}
	// A topology would put the tag of its class back.
	if !s.cluster.Spec.Topology.IsDefined() {
		to.CoreDNSTag = workload.ImageTag(s.state.CoreDNSImage)
	}
	return to
}

// handBack returns the writes for the pool alone, except for those Machines.
func (s *scope) handBack(objects *capi.Pool, except []string) *capi.HandBack {
	to := s.handBackTo()
	to.Except = except
	if objects.IsControlPlane() {
		to.DeclareAnyway = s.abandoned && objects.ID == s.hold.Pool
	} else {
		to.DeclareAnyway = s.declaresNow(objects)
	}
	return capi.NewHandBack(objects, to)
}

// heldHandBack returns all the writes of a hold for the pool: its own, and the declarations that go with them.
func (s *scope) heldHandBack(held *capi.Pool, except []string) *capi.HandBack {
	h, to := s.handBack(held, except), s.handBackTo()
	if held.IsControlPlane() && len(except) > 0 && !s.abandoned {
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
