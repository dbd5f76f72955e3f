package clusterupgrade

import (
	"fmt"
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// turnGrace is how long after one of its BeforeMachine hooks a machine still counts as in flight, and so goes on
// though the window has closed. One that was held up for longer waits for the next window.
const turnGrace = time.Minute

// admit returns the hop's machines whose turn may begin now or, if there are none, the wait. It is pure.
func (s *situation) admit(hop plan.Hop) ([]string, decision) {
	p := s.pools[hop.Pool]
	switch {
	case s.suspended:
		return nil, s.suspension()
	case s.insideControlPlaneHop():
		return hop.Machines[:1], decision{} // Windows and approvals gate only its start.
	}

	names, why := hop.Machines[:1], rollout.Wait{}
	if !p.controlPlane {
		names, why = s.standing(hop).Next(s.now)
	} else if slices.ContainsFunc(hop.Machines, func(name string) bool { return s.members[name].unapproved }) {
		names, why = nil, rollout.Wait{Reason: rollout.AwaitingApproval, Message: hop.Pool + ": waits for approval."}
	}
	switch {
	case why.Reason == rollout.AwaitingApproval:
		why.Message += fmt.Sprintf(" Add %s@%s or its Machines to spec.approved, as clusterctl inplace approve does, or label them %s=%s.",
			hop.Pool, hop.To, inplacev1.ApprovedLabel, rollout.ApprovingLabel(hop.To))
	case len(names) == 0 || !s.closed:
	default:
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.midTurn(hop, name) })
		why = s.outsideWindows()
	}
	if len(names) > 0 {
		return names, decision{}
	}
	return nil, s.waitOut(why)
}

// midTurn reports whether the machine's turn has begun with a hook, and has not been held up since.
func (s *situation) midTurn(hop plan.Hop, name string) bool {
	return s.hooksAt(s.beforeMachine(hop, name)).activeSince(s.now.Add(-turnGrace))
}

// admitFirst is admit for the first hop. It has no wait if no machine is next.
func (s *situation) admitFirst() ([]string, decision) {
	if len(s.hops) == 0 || len(s.hops[0].Machines) == 0 {
		return nil, decision{}
	}
	return s.admit(s.hops[0])
}

// hopGoesOn reports whether a worker hop has machines left, and no hook of another hop's machines is.
func (s *situation) hopGoesOn() bool {
	if len(s.hops) == 0 || len(s.hops[0].Machines) == 0 || s.pools[s.hops[0].Pool].controlPlane || s.toDeclare() != "" {
		return false
	}
	return !slices.ContainsFunc(s.afterMachines(), func(at point) bool {
		return (at.Pool != s.hops[0].Pool || at.To != s.target.String()) && s.hooksAt(at).unsettled()
	})
}

// standing returns a worker hop as the rules of the pace take it.
func (s *situation) standing(hop plan.Hop) rollout.Pool {
	p := s.pools[hop.Pool]
	standing := rollout.Pool{ID: hop.Pool, Pace: p.pace}
	pending := map[string]bool{}
	for _, name := range hop.Machines {
		pending[name] = true
	}
	others := slices.DeleteFunc(slices.Clone(p.machines), func(name string) bool { return pending[name] })

	for _, name := range slices.Concat(hop.Machines, others) {
		member, m, before := s.members[name], s.machines[name], s.hooksAt(s.beforeMachine(hop, name))
		machine := rollout.Machine{Name: name, FailureDomain: member.failureDomain, Service: member.service, Approved: !member.unapproved}
		switch {
		case m != nil && occupied(m), before.running != nil && !s.skipped[name]:
			machine.Turn = rollout.InFlight
		case pending[name]:
			machine.Turn, machine.Begun = rollout.Pending, member.unfinished || before.begun
		case !s.verifiedAtTarget(name):
		case s.takesPart(name) && s.hooksAt(afterMachine(m)).unsettled():
			machine.Turn = rollout.InFlight
		default:
			machine.Turn, machine.HealthySince = rollout.Done, m.Status.PhaseSince.Time
			if ended := s.hooksAt(afterMachine(m)).lastEnded; ended.After(machine.HealthySince) {
				machine.HealthySince = ended
			}
			// A node whose clock is ahead must not hold up the rest.
			if member.readySince.After(machine.HealthySince) && !member.readySince.After(s.now) {
				machine.HealthySince = member.readySince
			}
		}
		standing.Machines = append(standing.Machines, machine)
	}
	return standing
}

func (s *situation) outsideWindows() rollout.Wait {
	return rollout.Wait{Reason: "OutsideWindow", Until: s.nextWindow, Message: fmt.Sprintf(
		"UpgradePolicy/%s: has no window open. %s For an urgent upgrade, set spec.ignoreWindows.", bareName(s.policyRef), rollout.NextOpening(s.nextWindow))}
}

// waitOut looks again when the wait ends, and now and then before that, since the clock may jump.
func (s *situation) waitOut(why rollout.Wait) decision {
	next := wait(inplacev1.ClusterUpgradeWaiting, why.Reason, why.Message)
	switch {
	case why.Reason == rollout.NodeUnhealthy, why.Reason == rollout.AtPace:
	case why.Until.IsZero():
		next.LookAgain = outcome.Idle
	default:
		next.LookAgain = min(why.Until.Sub(s.now), outcome.Idle)
	}
	return next
}

func (s *situation) suspension() decision {
	next := wait(inplacev1.ClusterUpgradeSuspended, "Suspended", "Nothing starts until spec.suspend is unset.")
	if s.insideControlPlaneHop() {
		next.Message += " The Cluster stays held, so Cluster API repairs nothing in it, until the control plane's hop has ended."
	}
	next.LookAgain = outcome.Idle
	return next
}
