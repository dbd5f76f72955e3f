// Package summary puts a plan into the API's terms, for both a ClusterUpgrade's status and the plugin.
package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// MaxFindings is the CRD's bound.
const MaxFindings = 100

// Hop describes a hop in full, with the components that carry the Kubernetes version.
func Hop(hop plan.Hop, withKubeProxy bool) inplacev1.Hop {
	described := Outline(hop)
	described.Machines, described.Drains = hop.Machines, count(hop.Drains)
	if len(hop.Machines) == 0 {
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

// What is expected until an upgrade's own machines show better. docs/performance.md has the measurements.
const (
	UsualStaging  = 30 * time.Second
	UsualHandBack = 5 * time.Second
)

// UsualTurn is how long one machine takes, from its drain to its verification.
func UsualTurn(role plan.Role, method inplacev1.Method) time.Duration {
	switch {
	case role == plan.Worker:
		return 15 * time.Second
	case cmp.Or(method, inplacev1.MethodOneRestart) == inplacev1.MethodOneRestart:
		return 35 * time.Second
	default:
		return 3 * time.Minute
	}
}

// Estimate is how long the hops take if nothing gets in their way. turn says how long one machine does.
func Estimate(hops []plan.Hop, turn func(plan.Role) time.Duration) (total time.Duration) {
	for i, hop := range hops {
		// Machines are staged together for each version, and upgraded one after another.
		if i == 0 || !hop.To.Equal(hops[i-1].To) {
			total += UsualStaging
		}
		total += time.Duration(len(hop.Machines))*turn(hop.Role) + UsualHandBack
	}
	return total
}
