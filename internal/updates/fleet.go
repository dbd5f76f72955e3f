package updates

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// FromRules selects the ClusterUpgrades that rules have made.
var FromRules = client.MatchingLabels{inplacev1.FromRuleLabel: "true"}

// restored has the status that a move has dropped, and that the upgrade's controller may not have put back yet.
func restored(u *inplacev1.ClusterUpgrade) *inplacev1.ClusterUpgrade {
	if u.Status.FinishedAt.IsZero() && savedstatus.On(u) {
		u = u.DeepCopy()
		savedstatus.RestoreCluster(u)
	}
	return u
}

// Ended reports whether the upgrade will change no more nodes.
func Ended(u *inplacev1.ClusterUpgrade) bool { return !restored(u).Status.FinishedAt.IsZero() }

// Fulfilled reports whether the upgrade has left nothing of its pools for its rule to match again.
func Fulfilled(u *inplacev1.ClusterUpgrade) bool {
	return outcome.Of(restored(u)).Succeeded && len(u.Spec.Skip) == 0
}

// Running counts the upgrades that have not ended. One that is stalled, suspended or waiting counts too, since it
// goes on without asking anyone for room.
func Running(fleet []inplacev1.ClusterUpgrade) (count uint) {
	for i := range fleet {
		if !Ended(&fleet[i]) {
			count++
		}
	}
	return count
}

// Stuck reports whether the upgrade is stalled, or may have harmed its cluster. The findings outlast a suspension and
// an error, which the condition does not.
func Stuck(u *inplacev1.ClusterUpgrade) bool {
	return !Ended(u) && (outcome.Of(u).Stalled || slices.ContainsFunc(u.Status.Findings, func(f inplacev1.Finding) bool {
		unhealthy := f.Severity == string(plan.Wait) && slices.Contains([]string{"ClusterUnreachable", "NodeUnhealthy", "EtcdUnhealthy"}, f.Check)
		return f.Severity == string(plan.Error) || (unhealthy && !u.Status.StartedAt.IsZero())
	}))
}

// StalledOn returns the upgrades that are stalled on a rule of the catalog.
func StalledOn(catalog *inplacev1.ReleaseCatalog, fleet []inplacev1.ClusterUpgrade) []*inplacev1.ClusterUpgrade {
	var stalled []*inplacev1.ClusterUpgrade
	name := client.ObjectKeyFromObject(catalog).String()
	for i := range fleet {
		if u := &fleet[i]; u.Spec.Rule != nil && u.Spec.Rule.Catalog == name && Stuck(u) {
			stalled = append(stalled, u)
		}
	}
	return stalled
}
