package preflight

import (
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// Ignoring returns the findings with those of the ignored checks turned into warnings.
func Ignoring(found []plan.Finding, ignored []inplacev1.IgnorableCheck) []plan.Finding {
	found = slices.Clone(found)
	for i := range found {
		if slices.Contains(ignored, inplacev1.IgnorableCheck(found[i].Check)) {
			found[i].Severity = plan.Warning
		}
	}
	return found
}
