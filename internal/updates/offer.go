// Package updates works out which updates a Cluster could take, and what keeps an automatic one from starting. It is
// pure, and the manager and the plugin both ask it.
package updates

import (
	"cmp"
	"fmt"
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Pool is what a rule sees of one.
type Pool struct {
	ID string

	// Oldest and Newest span what its template and its Machines declare. A rule matches the oldest.
	Oldest, Newest version.Version
}

// Pools returns those that declare a version, with the control plane first. Without that there are none.
func Pools(s *capi.Snapshot) []Pool {
	var pools []Pool
	for _, pool := range s.Pools {
		var versions []version.Version
		add := func(text string) {
			if v, err := version.Parse(text); err == nil {
				versions = append(versions, v)
			}
		}
		add(pool.Version())
		for _, machine := range pool.Machines {
			add(machine.Spec.Version)
		}
		if len(versions) > 0 && (pool.IsControlPlane() || len(pools) > 0) {
			pools = append(pools, Pool{pool.ID, slices.MinFunc(versions, version.Version.Compare), slices.MaxFunc(versions, version.Version.Compare)})
		}
	}
	return pools
}

// Offer is an update that some of a Cluster's pools could take.
type Offer struct {
	Rule  inplacev1.UpdateRule
	Pools []string

	// Automatic is true if the rule covers these pools unasked.
	Automatic bool

	// Wait is why the update does not start, if it does not.
	Wait Wait

	to version.Version
}

// Wait is why an update does not start. It is zero if nothing is in its way.
type Wait struct{ Reason, Message string }

func waitf(reason, format string, args ...any) Wait {
	return Wait{reason, fmt.Sprintf(format, args...)}
}

// offers returns an Offer for each rule that matches a pool, or two if it is automatic for only some. The earliest
// version is first, since workers can no longer get it once the control plane has left its minor.
func offers(rules release.Updates, pools []Pool, topology bool) []Offer {
	var found []Offer
	for i, pool := range pools {
		for _, rule := range rules.From(pool.Oldest) {
			automatic := rule.Automatic == inplacev1.AutomaticControlPlaneAndWorkers || (i == 0 && rule.Automatic == inplacev1.AutomaticControlPlane)
			at := slices.IndexFunc(found, func(o Offer) bool { return o.Rule == rule && o.Automatic == automatic })
			if at < 0 {
				at, found = len(found), append(found, Offer{Rule: rule, Automatic: automatic, to: version.MustParse(string(rule.To))})
			}
			found[at].Pools = append(found[at].Pools, pool.ID)
		}
	}
	for i := range found {
		found[i].Wait = found[i].impossible(pools, topology)
	}
	slices.SortStableFunc(found, func(a, b Offer) int { return a.to.Compare(b.to) })
	return found
}

// impossible finds what the planner would refuse. Such a ClusterUpgrade would stall, and stop its rule for everyone.
func (o Offer) impossible(pools []Pool, topology bool) Wait {
	controlPlane, wait := pools[0], Wait{}
	withControlPlane := o.Pools[0] == controlPlane.ID
	switch {
	case withControlPlane:
	case controlPlane.Oldest.Compare(o.to) < 0:
		return waitf("BehindControlPlane", "%s: is at %s, and workers never pass it. They can follow once it has %s.", controlPlane.ID, controlPlane.Oldest, o.to)
	case !controlPlane.Oldest.SameMinor(o.to):
		return waitf("VersionSkew", "%s: is at %s, and workers can be upgraded only to its minor. Request a release of that for them.", controlPlane.ID, controlPlane.Oldest)
	case topology && !controlPlane.Oldest.Equal(o.to):
		return waitf("PartialTopology", "%s: is at %s, the only version that workers of its topology can be upgraded to. Request that.", controlPlane.ID, controlPlane.Oldest)
	}
	for _, pool := range pools {
		switch included := slices.Contains(o.Pools, pool.ID); {
		case included && pool.Newest.Compare(o.to) > 0:
			wait = cmp.Or(wait, waitf("Downgrade", "%s: is partly at %s already. Request that version or a later one.", pool.ID, pool.Newest))
		case included || !withControlPlane || pool.Oldest.Equal(o.to):
		case topology:
			wait = cmp.Or(wait, waitf("PartialTopology", "%s: would stay at %s, and a Cluster with a ClusterClass cannot leave workers behind. "+
				"Request the version, or have the rule match the pool and set its automatic to ControlPlaneAndWorkers.", pool.ID, pool.Oldest))
		case !plan.WithinSkew(pool.Oldest, o.to):
			wait = cmp.Or(wait, waitf("VersionSkew", "%s: would stay at %s, which is too old for an API server at %s. Upgrade that pool first.", pool.ID, pool.Oldest, o.to))
		}
	}
	return wait
}
