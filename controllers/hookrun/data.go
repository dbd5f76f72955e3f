package hookrun

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// dataVariable holds for a Job what a script finds in a file.
const dataVariable = "INPLACE_CLUSTER_JSON"

// environment has every variable at every point, so that a script may run under "set -u".
func (s *scope) environment() map[string]string {
	spec, node := s.run.Spec, ""
	if s.machine != nil && s.machine.Name == spec.MachineName {
		node = s.machine.Status.NodeRef.Name
	}
	return map[string]string{
		"INPLACE_HOOK": spec.Hook, "INPLACE_POINT": string(spec.Point),
		"INPLACE_CLUSTER": spec.ClusterName, "INPLACE_NAMESPACE": s.run.Namespace,
		"INPLACE_POOL": spec.Pool, "INPLACE_ROLE": spec.Role, "INPLACE_MACHINE": spec.MachineName, "INPLACE_NODE": node,
		"INPLACE_FROM_VERSION": spec.From, "INPLACE_TO_VERSION": spec.To,
	}
}

// data is what a hook is told of its Cluster.
type data struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`

	// Omitted counts the labels and annotations for which there was no room.
	Omitted int `json:"omitted,omitempty"`
}

// clusterData returns at most job.MaxDataBytes of JSON. Labels get their room first, and then the shortest annotations.
func clusterData(cluster *clusterv1.Cluster) []byte {
	const frameBytes = 100
	d, room := data{}, job.MaxDataBytes-frameBytes
	fit := func(all map[string]string) map[string]string {
		kept := map[string]string{}
		for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(len(all[a])-len(all[b]), cmp.Compare(a, b)) }) {
			if key == corev1.LastAppliedConfigAnnotation {
				continue // It is a copy of the whole Cluster, whose variables are no business of a node's.
			}
			if entry, _ := json.Marshal(map[string]string{key: all[key]}); len(entry) <= room {
				kept[key], room = all[key], room-len(entry)
			} else {
				d.Omitted++
			}
		}
		return kept
	}
	d.Labels = fit(cluster.Labels)
	d.Annotations = fit(cluster.Annotations)
	text, _ := json.Marshal(d) // Strings and a number.
	return text
}
