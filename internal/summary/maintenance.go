package summary

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Unknown stands for what only a node can tell.
const Unknown = "unknown"

// Maintenance is what is known of a plan's work besides Kubernetes.
type Maintenance struct {
	// Software returns what the catalog lists for a version.
	Software func(version.Version) inplacev1.Software

	// Chores returns those of a Machine's hop to a version. Unless its node has reported them, the software is added.
	Chores func(machine string, to version.Version) (chores []inplacev1.Chore, reported bool)
}

// AddMaintenance adds the chores to the hops, which are described in the same order, and the drains that they cause.
func (r Rollout) AddMaintenance(described []inplacev1.Hop, known Maintenance) {
	type node struct {
		version  version.Version
		software string
	}
	nodes := map[string]node{}
	for _, machine := range r.Snapshot.Machines {
		running, _ := version.Parse(cmp.Or(ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion, machine.Spec.Version))
		nodes[machine.Name] = node{version: running, software: capi.SoftwareOf(machine)}
	}
	when := r.Rules.Pinned.Drain.When
	for i, hop := range r.Hops {
		var all []inplacev1.Chore
		software := known.Software(hop.To)
		set := machineupgrades.SoftwareSet(software)
		for _, name := range hop.Machines {
			before := nodes[name]
			chores, reported := known.Chores(name, hop.To)
			if !reported && set != before.software {
				chores = slices.Concat(listedChores(software), chores)
			}
			// One that changes its minor is counted already.
			if when != inplacev1.DrainNever && !before.version.IsZero() && before.version.SameMinor(hop.To) &&
				slices.ContainsFunc(chores, func(chore inplacev1.Chore) bool { return chore.Disruptive }) {
				described[i].Drains = min(described[i].Drains+1, count(len(hop.Machines)))
			}
			all, nodes[name] = append(all, chores...), node{version: hop.To, software: cmp.Or(set, before.software)}
		}
		described[i].Components = append(described[i].Components, gather(all)...)
	}
}

// listedChores are those of a node that has none of the software yet.
func listedChores(software inplacev1.Software) (chores []inplacev1.Chore) {
	for _, program := range release.Programs(software) {
		chores = append(chores, inplacev1.Chore{
			Name: string(program.Name), From: Unknown, To: program.Version, Disruptive: program.Name == job.Containerd || program.Name == job.Runc,
		})
	}
	if software.OS == nil {
		return chores
	}
	for _, entry := range software.OS.Packages {
		name, pinned, _ := strings.Cut(string(entry), "=")
		chores = append(chores, inplacev1.Chore{Name: name, From: Unknown, To: cmp.Or(pinned, "newest"), Disruptive: true})
	}
	if software.OS.Reboot == inplacev1.RebootAlways {
		chores = append(chores, inplacev1.Chore{Name: "reboot", Disruptive: true})
	}
	return chores
}

// gather makes one component of the chores that have the same name.
func gather(chores []inplacev1.Chore) (components []inplacev1.Component) {
	const most = 100 // Each node may report other names, and a status has only so much room.
	from, to := map[string][]string{}, map[string][]string{}
	for _, chore := range chores {
		switch { // Those of all SANs have one name.
		case chore.Name == job.SANChore && chore.To != "":
			chore = inplacev1.Chore{Name: "SAN " + chore.To, To: "added"}
		case chore.Name == job.SANChore:
			chore = inplacev1.Chore{Name: "SAN " + chore.From, From: "present", To: "removed"}
		}
		if from[chore.Name] == nil && len(components) < most {
			components = append(components, inplacev1.Component{Name: chore.Name})
		}
		from[chore.Name], to[chore.Name] = append(from[chore.Name], chore.From), append(to[chore.Name], chore.To)
	}
	for i, c := range components {
		components[i].From, components[i].To = variety(from[c.Name]), variety(to[c.Name])
	}
	return components
}

// variety names the first few of the values that machines have.
func variety(values []string) string {
	const most = 3
	slices.Sort(values)
	if values = slices.Compact(values); len(values) > 1 && values[0] == "" {
		values[0] = "none"
	}
	if len(values) > most {
		return strings.Join(values[:most], " or ") + " or others"
	}
	return strings.Join(values, " or ")
}
