package clusterupgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// An upgrade over several minors works towards one version at a time, its target, exactly as one over a single
// minor does. Which version that is follows from what is under way or, when nothing is, from the plan.

// observeVia reads the stops that were asked for, or fixed at the start.
func (s *scope) observeVia() {
	listed := s.upgrade.Spec.Via
	if s.started {
		listed = strings.FieldsFunc(s.upgrade.Annotations[inplacev1.StartedViaAnnotation], func(r rune) bool { return r == ',' })
	}
	stops, mistakes := clusterupgrades.Stops(listed)
	s.via = append(s.via, stops...)
	for _, err := range mistakes {
		s.refuse(plan.Error, "InvalidVersion", capi.ID(s.upgrade), fmt.Sprintf("%v. Correct spec.via.", err))
	}
}

// resumeTarget takes the target from what is under way. With nothing, it makes a guess for the plan to correct.
func (s *scope) resumeTarget() {
	flying := slices.IndexFunc(s.records, inFlight)
	switch {
	case flying >= 0:
		s.aimAt(declared(s.records[flying].Spec.Version))
	case s.hold.State != capi.Unheld && !s.hold.Version.IsZero():
		s.aimAt(s.hold.Version)
	default:
		var reached version.Version
		for _, m := range s.records {
			if v := declared(m.Spec.Version); verified(m) && (reached.IsZero() || v.Compare(reached) > 0) {
				reached = v
			}
		}
		if reached.IsZero() {
			reached = s.final
		}
		s.aimAt(reached)
		return
	}
	s.underWay = true
}

// aimAt sets the target, and gives each Machine the MachineUpgrade that counts for it now. A Machine gets its next
// one only when its last has succeeded, so it has at most one that has not.
func (s *scope) aimAt(target version.Version) {
	s.target, s.machines, s.earlier = target, machineUpgrades{}, nil
	s.through = map[string]bool{}
	for _, m := range s.records {
		if verified(m) && m.Spec.Version == s.final.String() {
			s.through[m.Spec.MachineName] = true
		}
		if m.Status.Phase != inplacev1.MachineUpgradeSucceeded {
			s.machines[m.Spec.MachineName] = m
		}
	}
	for _, m := range s.records {
		switch name := m.Spec.MachineName; {
		case s.machines[name] == m:
		case s.machines[name] == nil && m.Spec.Version == target.String():
			s.machines[name] = m
		default:
			s.earlier = append(s.earlier, m)
		}
	}
}

// observePath completes the stops and chooses the target. It reports whether there is a path to plan.
func (r *Reconciler) observePath(ctx context.Context, s *scope) (bool, error) {
	if !s.started {
		for _, minor := range s.request().MissingStops(s.plannedPools()) {
			if s.policy == nil || s.catalogUnknown {
				s.refusals = append(s.refusals, s.policyFindings...)
				return false, nil
			}
			stop, err := r.newest(ctx, s, minor)
			if finding, isProblem := policy.AsFinding(err); isProblem {
				finding.Message += fmt.Sprintf(" The way to %s leads over that minor, so its version can also be given in spec.via.", s.final)
				s.refusals = append(s.refusals, finding)
				return false, nil
			} else if err != nil {
				return false, err
			}
			s.via = append(s.via, stop)
		}
	}

	way := s.request().Plan(s.plannedPools())
	s.ahead = destinations(way.Hops)
	switch {
	case s.underWay:
	case len(way.Hops) > 0:
		s.aimAt(way.Hops[0].To)
	case !slices.ContainsFunc(way.Findings, plan.Finding.Blocks):
		s.aimAt(s.final)
	}
	for _, stop := range s.ahead {
		s.checkListed(stop)
	}
	return true, nil
}

// newest returns the newest patch of a minor that the Cluster's class, its catalog or its source knows.
func (r *Reconciler) newest(ctx context.Context, s *scope, minor version.Version) (version.Version, error) {
	if newest, err := r.newestInClass(ctx, s.cluster, minor); err != nil || !newest.IsZero() {
		return newest, err
	}
	return s.policy.Newest(ctx, s.catalog, minor)
}

// checkListed finds a version that the catalog, if there is one, lacks.
func (s *scope) checkListed(v version.Version) {
	finding, lacks := clusterupgrades.Unlisted(s.catalog, v, s.final)
	if lacks && s.only != inplacev1.ScopeCertificates && !slices.Contains(s.policyFindings, finding) {
		s.policyFindings = append(s.policyFindings, finding)
	}
}

// request is what the planner is asked.
func (s *scope) request() plan.Request {
	spec := s.upgrade.Spec
	if s.only == inplacev1.ScopeCertificates {
		spec.Pools = []string{s.snapshot.Pools[0].ID}
	}
	return plan.Request{
		Target: s.final, Via: s.via, Pools: spec.Pools, Skip: slices.DeleteFunc(slices.Clone(spec.Skip), s.skipsNothing()),
		EveryMinor: s.rules.EveryMinor(), Lockstep: s.cluster.Spec.Topology.IsDefined(),
		AllowDowngrade: spec.AllowDowngrade, DeclareBefore: s.declaresBefore(), KeepsVersions: s.only != "",
	}
}

// skipsNothing tells the names in spec.skip that are no reason to stop any more: a dead worker may well be deleted.
func (s *scope) skipsNothing() func(string) bool {
	exists := map[string]bool{}
	for _, machine := range s.snapshot.Machines {
		exists[machine.Name] = true
	}
	return func(name string) bool { return (s.started || s.unasked()) && !exists[name] }
}

// observeHops divides the plan into the hops to the target and the later ones, and works out which pools to reserve.
func (s *scope) observeHops(hops []plan.Hop) {
	s.way, s.stops = hops, map[string][]version.Version{}
	var awaiting []string
	for _, hop := range hops {
		awaiting = append(awaiting, hop.Pool)
		by := s.snapshot.DeferredBy(s.snapshot.Pool(hop.Pool))
		switch {
		case by != "":
			s.deferrals = append(s.deferrals, preflight.Deferred(hop.Pool, by))
			continue
		case hop.To.Equal(s.target):
			s.hops = append(s.hops, hop)
		default:
			s.later = append(s.later, hop)
		}
		for _, name := range hop.Machines {
			s.stops[name] = append(s.stops[name], hop.To)
		}
	}
	// The reservation may be why. Until the upgrade has started, a change of the topology goes first.
	if !s.started && s.snapshot.TopologyFails() {
		awaiting = nil
	}
	s.reservation = s.snapshot.Reservation(awaiting)
	s.unreserved = !s.reservation.Done()
}

// checkWay finds what the planner cannot know of its plan.
func (s *scope) checkWay(way plan.Plan) (found []plan.Finding) {
	if len(way.Hops) > 0 && way.Hops[0].To.Compare(s.target) < 0 {
		found = append(found, plan.Finding{
			Severity: plan.Wait, Check: "VersionSkew", Object: way.Hops[0].Pool,
			Message: fmt.Sprintf("has a Machine that must first catch up to %s. The upgrade goes on with that.", way.Hops[0].To),
		})
	}
	skipsNothing := s.skipsNothing()
	for _, name := range s.upgrade.Spec.Skip {
		if skipsNothing(name) {
			found = append(found, plan.Finding{Severity: plan.Warning, Check: "InvalidSkip", Object: "Machine/" + name, Message: "is in spec.skip, and is no Machine of the Cluster."})
		}
	}
	return found
}

// controlPlaneStops returns the versions that the control plane has ahead of it.
func (s *situation) controlPlaneStops() []version.Version {
	return destinations(slices.DeleteFunc(slices.Clone(s.way), func(hop plan.Hop) bool { return hop.Role != plan.ControlPlane || hop.From.Equal(hop.To) }))
}

// destinations returns the versions to which the hops lead, in order.
func destinations(hops []plan.Hop) []version.Version {
	var versions []version.Version
	for _, hop := range hops {
		versions = append(versions, hop.To)
	}
	return slices.CompactFunc(versions, version.Version.Equal)
}
