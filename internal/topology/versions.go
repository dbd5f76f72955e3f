package topology

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Newest returns the newest release of a minor that the class lists, or the zero version.
func Newest(class *clusterv1.ClusterClass, minor version.Version) (newest version.Version) {
	// Cluster API keeps the list in order.
	for _, listed := range class.Spec.KubernetesVersions {
		if v, err := version.Parse(listed); err == nil && v.SameMinor(minor) && !v.Preview() {
			newest = v
		}
	}
	return newest
}
