package offline

import (
	"cmp"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// poolsOf returns the pools as the planner takes them. A Machine runs what its kubelet reports, or else what it declares.
func poolsOf(s *capi.Snapshot) (pools []plan.Pool, err error) {
	parse := func(object, field, text string) version.Version {
		v, invalid := version.Parse(text)
		if text != "" && invalid != nil && err == nil {
			err = errors.Errorf("%s has %.140q as its %s, which is not a full Kubernetes version such as v1.34.3. Correct it", object, text, field)
		}
		return v
	}
	for _, objects := range s.Pools {
		pool := plan.Pool{ID: objects.ID, Role: plan.Worker, Declared: parse(objects.ID, "version", objects.Version())}
		if objects.IsControlPlane() {
			pool.Role = plan.ControlPlane
		}
		for _, object := range objects.Machines {
			id, kubelet := capi.ID(object), ptr.Deref(object.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion
			machine := plan.Machine{Name: object.Name, Declared: parse(id, "spec.version", object.Spec.Version), Unfinished: capi.BetweenVersions(object)}
			running := parse(id, "status.nodeInfo.kubeletVersion", cmp.Or(kubelet, object.Spec.Version))
			if !running.IsZero() {
				machine.Running = []version.Version{running}
			} else if err == nil && object.Status.NodeRef.IsDefined() {
				err = errors.Errorf("%s has neither spec.version nor status.nodeInfo.kubeletVersion, so what it runs is not known. Add one", id)
			}
			pool.Machines = append(pool.Machines, machine)
		}
		pools = append(pools, pool)
	}
	return pools, err
}
