package cli

import (
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// planDocument is what plan prints for programs.
type planDocument struct {
	Namespace       string              `json:"namespace"`
	Cluster         string              `json:"cluster"`
	Version         string              `json:"version"`
	Only            inplacev1.Scope     `json:"only,omitempty"`
	Blocked         bool                `json:"blocked"`
	EstimateSeconds int                 `json:"estimateSeconds"`
	Hops            []hopDocument       `json:"hops"`
	Findings        []inplacev1.Finding `json:"findings"`
}

type hopDocument struct {
	Pool         string                `json:"pool"`
	Kind         string                `json:"kind"`
	Role         string                `json:"role"`
	From         string                `json:"from"`
	To           string                `json:"to"`
	Machines     []string              `json:"machines"`
	MachineCount int                   `json:"machineCount"`
	Drains       int32                 `json:"drains"`
	Components   []inplacev1.Component `json:"components"`
}

func (f forecast) document() planDocument {
	document := planDocument{
		Namespace: f.namespace, Cluster: f.cluster, Version: f.Version, Only: f.only, Blocked: f.blocked(), Hops: []hopDocument{}, Findings: orEmpty(f.Findings),
	}
	if f.Estimate != nil {
		document.EstimateSeconds = int(f.Estimate.Seconds())
	}
	for _, hop := range f.Hops {
		kind, name, hasKind := strings.Cut(hop.Pool, "/")
		if !hasKind {
			kind, name = "", hop.Pool
		}
		document.Hops = append(document.Hops, hopDocument{
			Pool: name, Kind: kind, Role: hop.Role, From: hop.From, To: hop.To,
			Machines: orEmpty(hop.Machines), MachineCount: machinesOf(hop), Drains: hop.Drains, Components: orEmpty(hop.Components),
		})
	}
	return document
}
