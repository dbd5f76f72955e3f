package offline

import (
	"slices"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Site is what a mirror for a Cluster has to know besides the plan.
type Site struct {
	// From is the oldest version that the control plane runs or declares.
	From version.Version
	// Architectures are those that its Nodes have reported.
	Architectures []string
	// CoreDNSRepository is the one for CoreDNS alone, before any catalog's.
	ImageRepository, CoreDNSRepository string
	// Catalog may be nil.
	Catalog *inplacev1.ReleaseCatalog
	// Findings say why the catalog may not be the one that the manager would choose.
	Findings []plan.Finding
}

// Site describes the Cluster that Plan would choose for the request.
func (o *Objects) Site(namespace string, request inplacev1.ClusterUpgradeSpec) (Site, error) {
	cluster, err := o.chooseCluster(namespace, request.ClusterName)
	if err != nil {
		return Site{}, err
	}
	s, err := o.snapshot(cluster)
	if err != nil {
		return Site{}, err
	}
	if s.ControlPlane == nil {
		return Site{}, errors.Errorf("%s has no KubeadmControlPlane, and cannot be upgraded in place", capi.ID(cluster))
	}
	rules, findings, err := o.rulesFor(cluster, request.PolicyName)
	if err != nil {
		return Site{}, err
	}
	pools, err := poolsOf(s)
	if err != nil {
		return Site{}, err
	}

	site := Site{From: pools[0].Declared, Catalog: rules.catalog, ImageRepository: s.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.ImageRepository}
	pin, _ := capi.CoreDNSPinOf(s.ControlPlane)
	site.CoreDNSRepository, site.Findings = pin.FormerRepository, findings
	for _, unread := range o.unread {
		site.Findings = append(site.Findings, plan.Finding{Severity: plan.Warning, Check: "NotChecked", Object: capi.ID(cluster), Message: "was read without " + unread + "."})
	}
	for _, machine := range pools[0].Machines {
		site.From = slices.MinFunc(append(machine.Running, site.From), version.Version.Compare)
	}
	for _, machine := range s.Machines {
		if node := machine.Status.NodeInfo; node != nil && node.Architecture != "" && !slices.Contains(site.Architectures, node.Architecture) {
			site.Architectures = append(site.Architectures, node.Architecture)
		}
	}
	return site, nil
}
