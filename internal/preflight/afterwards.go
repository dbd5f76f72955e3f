package preflight

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/topology"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// The checks whose warnings matter after the upgrade has ended.
const (
	OldImageCheck       = "OldImage"
	AppliedVersionCheck = "AppliedVersion"
)

// Afterwards warns of what would undo the hops, or leave new Machines behind. templates has the new ones by pool.
func Afterwards(s *capi.Snapshot, hops []plan.Hop, templates map[string]capi.Template) []plan.Finding {
	var found findings
	for _, hop := range hops {
		pool := s.Pool(hop.Pool)
		ref := pool.TemplateRef()
		if !ref.IsDefined() || (pool.Version() == hop.To.String() && templates[pool.ID].Name == "") {
			continue
		}

		remedy := "Name a template with a new image in spec.infrastructureTemplates of a ClusterUpgrade"
		if s.InTopology(pool) {
			remedy = "Have a patch of the class choose the image by the version"
		}
		if templates[pool.ID].Name == "" {
			found.add(plan.Warning, OldImageCheck, pool.ID,
				"keeps %s/%s, so its new Machines boot old binaries unless its provider or a bootstrap command chooses them by version. %s.", ref.Kind, ref.Name, remedy)
		}

		if declaration := s.Declaration(pool); len(declaration.Appliers) > 0 {
			commit := fmt.Sprintf("%s: %s", strings.Join(declaration.Path, "."), hop.To)
			if name := templates[pool.ID].Name; name != "" && !s.InTopology(pool) {
				commit += " and infrastructureRef.name: " + name
			}
			found.add(plan.Warning, AppliedVersionCheck, declaration.Object,
				"has its version applied by %s, whose syncs are refused from the hand-back on. Once the upgrade has succeeded, and no sooner, commit %s.",
				strings.Join(declaration.Appliers, " and "), commit)
		}
	}
	return found
}

// OnlyTheImage warns of the other fields in which a pool's new template differs from its present one.
func OnlyTheImage(pool string, present, next *unstructured.Unstructured) []plan.Finding {
	var findings findings
	if fields := slices.DeleteFunc(topology.Differences(present, next), topology.IsImage); len(fields) > 0 {
		findings.add(plan.Warning, "TemplateDiffers", pool, "gets %s, which also differs from %s in %s. Only new Machines will have that, and Cluster API will not roll it out.",
			capi.ID(next), present.GetName(), strings.Join(fields, ", "))
	}
	return findings
}
