package clusterupgrade

import (
	"slices"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// reportMaintenance adds to a dry run's hops what they change besides Kubernetes.
func (s *scope) reportMaintenance(hops []inplacev1.Hop, planned summary.Rollout) {
	for i, hop := range s.way {
		// The nodes foretell CoreDNS from kubeadm's ConfigMap as it is, and know nothing of the catalog.
		if course := s.addOns.coreDNS; hop.Role == plan.ControlPlane && !course.LeftToKubeadm() {
			hops[i].Components = slices.DeleteFunc(hops[i].Components, func(c inplacev1.Component) bool { return c.Name == workload.CoreDNS })
			if component, changes := course.At(hop.To).Component(); changes {
				hops[i].Components = append(hops[i].Components, component)
			}
		}
	}
	planned.AddMaintenance(hops, summary.Maintenance{Software: s.softwareAt, Chores: func(machine string, to version.Version) ([]inplacev1.Chore, bool) {
		if m := s.machines[machine]; m != nil && m.Spec.Version == to.String() && m.Status.Phase == inplacev1.MachineUpgradeStaged {
			return m.Status.Chores, true
		}
		return nil, false
	}})
}

// rehearsalFindsExpired stands in for the Machine's record, which a dry run does not write. Of all chores, only a
// certificate's comes from a date.
func (s *situation) rehearsalFindsExpired(machine string) bool {
	m := s.machines[machine]
	return s.dryRun && m != nil && slices.ContainsFunc(m.Status.Chores, func(chore inplacev1.Chore) bool {
		expiry, err := time.Parse(time.DateOnly, chore.From)
		return err == nil && expiry.Before(s.now)
	})
}
