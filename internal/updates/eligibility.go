package updates

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
)

// Facts are what is known of one Cluster. The workload cluster is not asked: an upgrade does that itself.
type Facts struct {
	Now     time.Time
	Cluster *clusterv1.Cluster
	Policy  *policy.Policy
	Catalog *inplacev1.ReleaseCatalog
	Pools   []Pool

	// Upgrades are the Cluster's own, and Fleet those of any Cluster that rules have made.
	Upgrades, Fleet []inplacev1.ClusterUpgrade

	// The rest may be left out for a first look. It can only add reasons to wait.
	Snapshot *capi.Snapshot
	Rollouts map[string]string
	Requests []capi.Request
}

// Offers returns the updates that the Cluster could take. One that is automatic and has no Wait is due.
func (f Facts) Offers() []Offer {
	found := offers(release.ReadUpdates(f.Catalog), f.Pools, f.Cluster.Spec.Topology.IsDefined())
	for i := range found {
		if o := &found[i]; !f.Policy.AutoUpdate() {
			o.Automatic = false
		} else if o.Automatic {
			o.Wait = cmp.Or(f.upgrading(), f.declined(*o), o.Wait, f.paused(), f.unhealthy(), f.unsettled(*o), f.stopped(*o), f.outsideWindows())
		}
	}
	return found
}

// Applied returns the record of an Offer's rule.
func (f Facts) Applied(o Offer) inplacev1.AppliedRule {
	return inplacev1.AppliedRule{Catalog: client.ObjectKeyFromObject(f.Catalog).String(), UpdateRule: o.Rule}
}

func (f Facts) declined(o Offer) Wait {
	if !capi.Declines(f.Cluster, o.Rule.To) {
		return Wait{}
	}
	return waitf("Declined", "%s: declines this update, as after a cancel. To ask for it again, take %s out of its annotation %s.",
		capi.ID(f.Cluster), o.Rule.To, inplacev1.DeclinedUpdatesAnnotation)
}

func (f Facts) upgrading() Wait {
	const reason = "AnotherUpgrade"
	for i := range f.Upgrades {
		// Until the finalizer goes, the Cluster may not show that the version is declined.
		if u := &f.Upgrades[i]; (!u.Spec.DryRun && !Ended(u)) || slices.Contains(u.Finalizers, inplacev1.RuleFinalizer) {
			return waitf(reason, "%s: has to end first.", capi.ID(u))
		}
	}
	if claimant := capi.Claimant(f.Cluster); claimant != "" || capi.HoldOn(f.Cluster).State != capi.Unheld {
		return waitf(reason, "%s: is claimed or held by the upgrade %q, which has to end first.", capi.ID(f.Cluster), claimant)
	}
	for _, request := range f.Requests {
		if !slices.ContainsFunc(f.Upgrades, func(u inplacev1.ClusterUpgrade) bool {
			return u.Labels[inplacev1.FromAnnotationLabel] == "true" && u.Spec.Version == request.Version && clusterupgrades.Spends(restored(&u), request)
		}) {
			return waitf(reason, "%s: asks for %q in its annotation %s, which goes first.", capi.ID(request.On), request.Version, request.Annotation)
		}
	}
	return Wait{}
}

// paused covers clusterctl move, which pauses a Cluster at both ends.
func (f Facts) paused() Wait {
	switch {
	case !f.Cluster.DeletionTimestamp.IsZero() || capi.DeletedForMove(f.Cluster):
		return waitf("Deleting", "%s: is being deleted.", capi.ID(f.Cluster))
	case annotations.IsPaused(f.Cluster, f.Cluster):
		return waitf(preflight.PausedCheck, "%s: is paused. The update starts once it no longer is.", capi.ID(f.Cluster))
	default:
		return Wait{}
	}
}

func (f Facts) unhealthy() Wait {
	const reason = "ClusterUnhealthy"
	if !conditions.IsTrue(f.Cluster, clusterv1.ClusterAvailableCondition) {
		return waitf(reason, "%s: is not Available. The update starts once it is: see its conditions.", capi.ID(f.Cluster))
	}
	// RollingOut is also true of a kubelet that only differs from its Machine, so the templates are compared instead.
	// ScalingUp stays true of a pool that is frozen until this very update, and a Machine that joins is not Ready.
	for _, busy := range []string{clusterv1.ClusterScalingDownCondition, clusterv1.ClusterRemediatingCondition} {
		if conditions.IsTrue(f.Cluster, busy) {
			return waitf("RolloutInProgress", "%s: has the condition %s. The update starts once that has ended.", capi.ID(f.Cluster), busy)
		}
	}
	if f.Snapshot == nil {
		return Wait{}
	}
	for _, machine := range f.Snapshot.Machines {
		switch {
		case capi.Unfinished(machine):
			return waitf(reason, "%s: was left unfinished by an earlier upgrade. Request that upgrade again.", capi.ID(machine))
		case !conditions.IsTrue(machine, clusterv1.MachineReadyCondition):
			return waitf(reason, "%s: is not Ready. The update starts once it is: see its conditions.", capi.ID(machine))
		}
	}
	return Wait{}
}

// unsettled runs those of an upgrade's own checks that need only the management cluster.
func (f Facts) unsettled(o Offer) Wait {
	if f.Snapshot == nil {
		return Wait{}
	}
	found := slices.Concat(preflight.Supported(f.Snapshot), preflight.Unpaused(f.Snapshot), preflight.Settled(f.Snapshot, f.Rollouts))
	if len(found) == 0 && f.Cluster.Spec.Topology.IsDefined() {
		found = preflight.TopologySettled(f.Snapshot, o.to)
	}
	if i := slices.IndexFunc(found, plan.Finding.Blocks); i >= 0 {
		return Wait{found[i].Check, found[i].String()}
	}
	return Wait{}
}

// stopped goes by the rule's target, so that an edit of its from does not let it spread. It does not name the stalled
// Cluster, which may be another tenant's.
func (f Facts) stopped(o Offer) Wait {
	if !slices.ContainsFunc(StalledOn(f.Catalog, f.Fleet), func(u *inplacev1.ClusterUpgrade) bool { return u.Spec.Rule.To == o.Rule.To }) {
		return Wait{}
	}
	return waitf("RuleStalled", "%s: has a Cluster that is stalled on this update. Its condition Stalled names the upgrade to repair or cancel.", capi.ID(f.Catalog))
}

// outsideWindows keeps an update from taking a place among those that run only to wait for its window.
func (f Facts) outsideWindows() Wait {
	rules, err := f.Policy.Rules()
	if finding, invalid := policy.AsFinding(err); invalid {
		return Wait{finding.Check, outcome.OneLine(finding.String())}
	}
	if until, closed := rules.Windows.Closed(f.Now); closed {
		return waitf("OutsideWindow", "UpgradePolicy %s: has no window open. %s", f.Policy.Ref, rollout.NextOpening(until))
	}
	return Wait{}
}
