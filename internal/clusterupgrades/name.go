// Package clusterupgrades has the rules about ClusterUpgrades on which the manager and the plugin must agree.
package clusterupgrades

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// FreeName returns <cluster>-<version>, with a number after it if an earlier request has taken that name.
func FreeName(cluster, requested string, existing []inplacev1.ClusterUpgrade) string {
	base := cluster + "-" + strings.ToLower(strings.ReplaceAll(requested, "+", "-"))
	_, isMinor := version.ParseMinor(requested)
	if _, err := version.Parse(requested); (err != nil && !isMinor) || len(validation.IsDNS1123Subdomain(base)) > 0 {
		base = cluster + "-invalid"
	}
	name := base
	for n := 2; slices.ContainsFunc(existing, func(upgrade inplacev1.ClusterUpgrade) bool { return upgrade.Name == name }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
