package clusterupgrade

import (
	"fmt"
	"slices"
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// member is what the rules of the rollout ask about one Machine.
type member struct {
	planned   plan.Machine
	equipment equipment

	failureDomain string
	service       rollout.Service
	readySince    time.Time

	// unapproved is true if it needs an approval for its next hop, and has none.
	unapproved bool

	unfinished, leaving bool

	// tolerated is true if it is down, and its pool's pace has room for that.
	tolerated bool
}

// observeMembers describes each Machine, and reports the approvals that name nothing.
func (s *scope) observeMembers() (findings []plan.Finding) {
	approvals, named := rollout.Approvals(s.upgrade.Spec.Approved), map[string]bool{}
	for _, entry := range approvals {
		named[entry] = true
	}

	s.members = map[string]member{}
	for _, objects := range s.snapshot.Pools {
		next := slices.IndexFunc(s.way, func(hop plan.Hop) bool { return hop.Pool == objects.ID })
		manual := next >= 0 && s.rules.NeedsApproval(objects) && !approvals.CoverHop(s.way[next])
		for _, machine := range objects.Machines {
			node, joined := s.state.Nodes[machine.Status.NodeRef.Name]
			label, labelled := machine.Labels[inplacev1.ApprovedLabel]
			planned := s.plannedMachine(machine)
			m := member{
				planned: planned, equipment: equipmentOf(machine),
				failureDomain: machine.Spec.FailureDomain, readySince: node.ReadySince,
				unapproved: manual && !named[machine.Name] && !rollout.LabelApproves(label, s.way[next].To, s.final),
				unfinished: planned.Unfinished || planned.First, leaving: !machine.DeletionTimestamp.IsZero(),
			}
			switch down := !joined || m.leaving || capi.Flagged(machine) || (node.Problem != "" && !capi.Unfinished(machine)); {
			case s.skipped[machine.Name] && (down || m.unfinished), !down && node.CordonedByOthers:
				m.service = rollout.SetAside
			case down:
				m.service = rollout.Down
			}
			s.members[machine.Name] = m

			if m.unapproved && labelled {
				findings = append(findings, plan.Finding{Severity: plan.Warning, Check: "InvalidApproval", Object: capi.ID(machine), Message: fmt.Sprintf(
					"has the label %s=%s, which approves nothing in this upgrade. To approve it, set the label to %s.", inplacev1.ApprovedLabel, label, rollout.ApprovingLabel(s.final))})
			}
			if objects.IsControlPlane() && !m.leaving && (s.firstControlPlane == "" || machine.Name < s.firstControlPlane) {
				s.firstControlPlane = machine.Name
			}
		}
	}

	if len(approvals) == 0 {
		return findings
	}
	hops := slices.Clone(s.way)
	for _, over := range s.upgrade.Status.Hops {
		hops = append(hops, plan.Hop{Pool: over.Pool, To: declared(over.To)})
	}
	for _, entry := range approvals.Unknown(s.plannedPools(), hops) {
		findings = append(findings, plan.Finding{Severity: plan.Warning, Check: "InvalidApproval", Object: capi.ID(s.upgrade), Message: fmt.Sprintf(
			"has %q in spec.approved, which names no Machine, pool or hop of this upgrade. Correct or remove it.", entry)})
	}
	return findings
}

// withinPace turns the findings about workers that are down into warnings, as far as the pace allows for them, and
// drops those about the workers that we are restarting. It leaves all as it is unless workers are to start next.
func (s *situation) withinPace(findings []plan.Finding) []plan.Finding {
	workersAreNext := s.started && s.hold.State == capi.Unheld && len(s.hops) > 0 && s.hops[0].Role == plan.Worker && len(s.hops[0].Machines) > 0 && s.toDeclare() == ""
	restarting := func(name string) bool { return s.machines[name] != nil && restarts(s.machines[name]) }
	upgraded := map[string]bool{}
	for _, m := range s.earlier {
		upgraded[m.Spec.MachineName] = m.Spec.Version == s.target.String()
	}
	for _, p := range s.pools {
		down := slices.DeleteFunc(slices.Clone(p.machines), func(name string) bool { return s.members[name].service != rollout.Down || restarting(name) })
		if p.controlPlane || !workersAreNext || len(down) >= p.pace.MaxUnavailable {
			continue
		}
		for _, name := range down {
			if m := s.machines[name]; !upgraded[name] && (m == nil || (!verified(m) && !inFlight(m) && m.Spec.Goal != inplacev1.GoalUpgrade)) {
				member := s.members[name]
				member.tolerated = true
				s.members[name] = member
			}
		}
	}

	var kept []plan.Finding
	for _, f := range findings {
		name, isMachine := strings.CutPrefix(f.Object, "Machine/")
		switch {
		case !isMachine || !slices.Contains([]string{rollout.NodeUnhealthy, "Deleting", preflight.RemediatingCheck}, f.Check):
		case restarting(name):
			continue
		case s.members[name].tolerated:
			f.Severity, f.Message = plan.Warning, "is out of service, and counts against its pool's maxUnavailable. The others of its failure domain go on, and then the upgrade waits for it, unless it is in spec.skip."
		}
		kept = append(kept, f)
	}
	return kept
}
