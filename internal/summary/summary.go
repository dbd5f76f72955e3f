// Package summary puts a plan into the API's terms, for both a ClusterUpgrade's status and the plugin.
package summary

import (
	"fmt"
	"slices"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// MaxFindings is the CRD's bound.
const MaxFindings = 100

// Hop describes a hop in full, with the components that carry the Kubernetes version.
func Hop(hop plan.Hop, drain inplacev1.DrainWhen, withKubeProxy bool) inplacev1.Hop {
	described := Outline(hop)
	described.Machines = hop.Machines
	switch drain {
	case inplacev1.DrainNever:
	case inplacev1.DrainAlways:
		described.Drains = count(len(hop.Machines))
	default:
		described.Drains = count(hop.Drains)
	}
	if len(hop.Machines) == 0 || hop.From.Equal(hop.To) {
		return described
	}
	names := []string{"kubeadm", "kubelet"}
	if hop.Role == plan.ControlPlane {
		names = append(names, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
		if withKubeProxy {
			names = append(names, "kube-proxy")
		}
	}
	for _, name := range names {
		described.Components = append(described.Components, inplacev1.Component{Name: name, From: described.From, To: described.To})
	}
	return described
}

// Outline describes a hop as an upgrade under way does.
func Outline(hop plan.Hop) inplacev1.Hop {
	return inplacev1.Hop{Pool: hop.Pool, Role: string(hop.Role), From: hop.From.String(), To: hop.To.String(), Remaining: count(len(hop.Machines))}
}

// Chores names the first few in a message.
func Chores(chores []inplacev1.Chore) string {
	const most = 3
	var names []string
	for _, chore := range chores[:min(len(chores), most)] {
		names = append(names, chore.Name)
	}
	if len(chores) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(chores)-most)
	}
	return strings.Join(names, ", ")
}

func count(n int) int32 { return int32(n) } //nolint:gosec // A cluster has at most 5,000 Machines.

// Findings returns the distinct findings, the gravest first. Past the limit, the last says how many are left out.
func Findings(findings []plan.Finding, limit int) []inplacev1.Finding {
	findings = slices.Clone(findings)
	plan.SortFindings(findings)
	var (
		distinct []inplacev1.Finding
		seen     = map[plan.Finding]bool{}
	)
	for _, f := range findings {
		if !seen[f] {
			seen[f] = true
			distinct = append(distinct, inplacev1.Finding{Severity: string(f.Severity), Check: f.Check, Object: f.Object, Message: f.Message})
		}
	}
	if len(distinct) > limit {
		last := &distinct[limit-1]
		last.Message += fmt.Sprintf(" There is no room here for %d more findings, of which none is graver.", len(distinct)-limit)
		return distinct[:limit]
	}
	return distinct
}
