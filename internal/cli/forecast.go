package cli

import (
	"math"
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// namesShown is how many of a hop's Machines are named without -o wide.
const namesShown = 8

// forecast is a Cluster's plan with its findings, whoever has made it.
type forecast struct {
	namespace, cluster string
	only               inplacev1.Scope
	inplacev1.ClusterUpgradeStatus
}

func blocks(f inplacev1.Finding) bool { return f.Severity != string(plan.Warning) }

func (f forecast) blocked() bool { return slices.ContainsFunc(f.Findings, blocks) }

// machinesOf counts those too for whose names a status has no room.
func machinesOf(hop inplacev1.Hop) int { return max(len(hop.Machines), int(hop.Remaining)) }

// stops returns the versions at which the control plane stops before the target.
func (f forecast) stops() (via []string) {
	for _, hop := range f.Hops {
		if hop.Role == string(plan.ControlPlane) && hop.To != f.Version {
			via = append(via, hop.To)
		}
	}
	return via
}

func (f forecast) write(out *console.Console, output *output) error {
	if output.forPrograms() {
		return output.write(out, f.document())
	}
	limit := namesShown
	if output.format == "wide" {
		limit = math.MaxInt
	}
	f.print(out, limit)
	return out.Err()
}
