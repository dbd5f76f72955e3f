package clusterupgrades

import (
	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// Spends reports whether the request needs no further upgrade once this one, its own, has ended. An applied annotation
// outlives its upgrade, and must not start one after another. After a cancel it is a new request.
func Spends(upgrade *inplacev1.ClusterUpgrade, request capi.Request) bool {
	return request.Applied() && (outcome.Of(upgrade).Succeeded || upgrade.Spec.Abandon != "")
}
