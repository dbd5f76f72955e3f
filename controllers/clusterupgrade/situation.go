package clusterupgrade

import (
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	releases "github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const clusterUnreachable = "ClusterUnreachable"

// situation is all that a decision depends on. It is filled in from the top, and only as far as can matter.
type situation struct {
	now time.Time

	// final is the version that was requested, and target the one on the way there that is being worked towards.
	final, target version.Version

	dryRun bool
	only   inplacev1.Scope

	// suspended keeps all from starting, and closed is true outside the windows, until nextWindow.
	suspended, closed bool
	nextWindow        time.Time

	// skipped are the Machines that the request leaves out by name.
	skipped map[string]bool

	// cancelled is true once the request is withdrawn, and started once changes have begun.
	cancelled, started bool
	clusterDeleted     bool

	// abandoned is a cancel that does not wait for a hop or a lost machine. successor is the version that the
	// annotation asks for instead of ours, if any.
	abandoned bool
	successor string

	// howToAbandon is the last resort that a message can offer.
	howToAbandon string

	// claimed is true if the Cluster is ours. Only then is the hold ours, too.
	claimed    bool
	hold       capi.Hold
	holdBroken bool

	// holdOrphaned is true if the Cluster is held for our target by a ClusterUpgrade that is gone.
	holdOrphaned bool

	// earlier are the MachineUpgrades of hops that are over.
	machines machineUpgrades
	earlier  []*inplacev1.MachineUpgrade

	// policyRef and catalog are what each MachineUpgrade is to follow. policyUsable is false while they are in doubt.
	policyRef    string
	catalog      *inplacev1.ReleaseCatalog
	policyUsable bool

	ignoreChecks []inplacev1.IgnorableCheck

	// method is the one that the policy wants for control-plane nodes.
	method inplacev1.Method

	// unpinned is true if the PinnedPolicy is yet to be made.
	unpinned bool

	drain    inplacev1.DrainPolicy
	hooks    []inplacev1.Hook
	hookRuns map[hookruns.Occasion]*inplacev1.HookRun

	// certificates is nil unless they are part of the request. recovering is true while they are all of it, and
	// some have expired.
	certificates *certificates.Wanted
	recovering   bool

	addOns addOns

	// showsObstacle is true if the status lists more than warnings, which only an observation can take back.
	showsObstacle bool

	// refusals are the findings that leave no plan to make.
	refusals []plan.Finding

	// planned is true if all of the following were observed.
	planned bool
	pools   map[string]pool
	members map[string]member

	// firstControlPlane is the Machine that runs the scripts of hops and of the whole upgrade.
	firstControlPlane string

	// way is all that is left of the plan. Of that, hops lead to the target, and later ones beyond it.
	way, hops, later []plan.Hop

	// stops are the versions that each Machine has ahead of it.
	stops map[string][]version.Version

	// leavesBehind is true if the request's pools or skip keep a Machine from the final version.
	leavesBehind bool

	// outOfReach are the Machines on which no agent can run now.
	outOfReach map[string]bool

	// deferrals are about the pools whose hops the topology puts off. Those hops are only part of way.
	deferrals []plan.Finding

	// unreserved is true if the reserved pools are not exactly those that await a hand-back.
	unreserved bool

	// findings has the deferrals, and those about health and templates too. The latter have the gravest first.
	findings, health, templateFindings []plan.Finding

	// starting names the control-plane pods that the agents have seen healthy, and the kubelets not yet.
	starting []string

	// heldInVain is true if our own records show that no node of the held pool can have changed.
	heldInVain bool

	// What Cluster API has yet to show of the hold, or "".
	awaitedPause, awaitedAcceptance string

	// asleep are the Machines that will not show it unless Cluster API is made to look at them.
	asleep []string

	// awaitedTopology is "" once the topology, if there is one, is reconciled and has no upgrade left.
	awaitedTopology string
}

// pool is where one pool stands.
type pool struct {
	controlPlane bool
	machines     []string

	pace  rollout.Pace
	hooks []inplacev1.Hook

	// behind are the Machines that do not run the target, and remaining those of them that are to.
	behind, remaining []string

	// touched is true if any part of any of its machines may be at the target. A hop that changes no version can be
	// left between any two machines, and so counts as untouched until the last, unless it must be finished.
	touched bool

	// unrecorded is true if it runs something that Cluster API's objects do not say yet.
	unrecorded bool

	// changesTemplates is true if it is held, and its hand-back has more to write than Machines.
	changesTemplates bool

	// undeclared is true if its template is to have the target ahead of its machines, and has not.
	undeclared bool

	// rollout says why Cluster API would replace its Machines, or is "".
	rollout string
}

// insideControlPlaneHop reports whether the control plane is held with API servers that may differ, which is
// when the only safe way out is forward.
func (s *situation) insideControlPlaneHop() bool {
	held := s.pools[s.hold.Pool]
	return s.hold.State == capi.Paused && held.controlPlane && held.touched
}

// arrived reports whether no hop is left.
func (s *situation) arrived() bool {
	_, badTemplate := s.templateBlocker()
	return s.planned && len(s.refusals) == 0 && len(s.hops) == 0 && len(s.later) == 0 && len(s.deferrals) == 0 && !badTemplate
}

// changeFailed reports whether a machine's upgrade, or a hook, has failed and stands in the way.
func (s *situation) changeFailed() bool {
	return slices.ContainsFunc(s.hookFindings(), plan.Finding.Blocks) || slices.ContainsFunc(s.toStage(), func(name string) bool {
		m := s.machines[name]
		return m != nil && (m.Status.Phase == inplacev1.MachineUpgradeFailed || outcome.Of(m).Reason == machineupgrades.NodeNotReturned)
	})
}

// paused returns the finding of someone else's pause.
func (s *situation) paused() (plan.Finding, bool) {
	i := slices.IndexFunc(s.findings, func(f plan.Finding) bool { return f.Check == preflight.PausedCheck })
	if i < 0 {
		return plan.Finding{}, false
	}
	return s.findings[i], true
}

// blocker returns the gravest finding that keeps anything from starting.
func (s *situation) blocker() (plan.Finding, bool) {
	all := s.allFindings()
	if len(all) == 0 || !all[0].Blocks() {
		return plan.Finding{}, false
	}
	return all[0], true
}

func (s *situation) allFindings() []plan.Finding {
	all := slices.Concat(s.refusals, s.findings, s.machines.findings(s.toStage()), s.hookFindings(), s.machines.warnings())
	plan.SortFindings(all)
	return all
}

// toStage returns the Machines that must be staged before the next one starts. Before the first that is every one,
// and then those that go to the target, except that a hop which cannot be left does not wait for other pools, and no
// hop for a worker that is down within the pace.
func (s *situation) toStage() []string {
	if s.insideControlPlaneHop() {
		return s.pools[s.hold.Pool].remaining
	}
	var names []string
	for _, hop := range s.hops {
		names = append(names, hop.Machines...)
	}
	for _, hop := range s.later {
		for _, name := range hop.Machines {
			if !s.started && s.stops[name][0].Equal(hop.To) {
				names = append(names, name)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return s.members[name].tolerated && (s.machines[name] == nil || s.machines[name].Status.Phase != inplacev1.MachineUpgradeFailed)
	})
}

// wanted returns what the Machine's MachineUpgrade is to say now.
func (s *situation) wanted(machine string) machineupgrades.Target {
	stops := s.stops[machine]
	if len(stops) == 0 {
		stops = []version.Version{s.target}
	}
	wanted := machineupgrades.Target{
		Version: stops[0], Artifacts: s.artifactsOf(stops[0]), Policy: s.policyRef, Drain: s.drain, IgnoreChecks: s.ignoreChecks, DryRun: s.dryRun,
	}
	member := s.members[machine]
	wanted.Maintenance, wanted.KeepsVersion = s.maintenance(machine, member.equipment, stops[0]), member.planned.Runs(stops[0])
	wanted.SkipsCoreDNS, wanted.CoreDNSImage = s.addOns.coreDNS.At(stops[0]).SkipsKubeadm, s.addOns.coreDNS.At(stops[0]).Pinned()
	if m := s.machines[machine]; m != nil {
		wanted.Chores = m.Status.Chores
	}
	for _, stop := range stops[1:] {
		later := inplacev1.Stop{Version: stop.String(), Artifacts: s.artifactsOf(stop)}
		if containerd := s.softwareAt(stop).Containerd; containerd != nil {
			later.ContainerdVersion = containerd.Version
		}
		wanted.Later = append(wanted.Later, later)
	}
	return wanted
}

func (s *situation) artifactsOf(v version.Version) inplacev1.Artifacts {
	if s.catalog == nil {
		return inplacev1.Artifacts{}
	}
	listed, _ := releases.Find(s.catalog, v)
	return listed.Artifacts
}

// toRecord returns a pool with upgraded workers that can be recorded now, or "".
func (s *situation) toRecord() string {
	if _, found := s.paused(); found {
		return ""
	}
	for _, hop := range s.hops {
		switch p := s.pools[hop.Pool]; {
		case p.controlPlane:
			return "" // No worker has been started yet.
		case p.touched && p.unrecorded && p.rollout == "":
			return hop.Pool
		}
	}
	return ""
}

// toDeclare returns a pool whose template is to get the target before its next machine starts, or "".
func (s *situation) toDeclare() string {
	for _, hop := range s.hops {
		if s.pools[hop.Pool].undeclared {
			return hop.Pool
		}
	}
	return ""
}

// templateBlocker returns the gravest finding that keeps the target from being written into templates.
func (s *situation) templateBlocker() (plan.Finding, bool) {
	if len(s.templateFindings) == 0 || !s.templateFindings[0].Blocks() {
		return plan.Finding{}, false
	}
	return s.templateFindings[0], true
}
