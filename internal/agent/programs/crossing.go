package programs

import (
	"fmt"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// firstToServeOldShims has, by minor of containerd 2, the first patch that can create a container in a pod whose shim
// is from 1.x, and find it again after a restart (containerd's pull requests 11793 and 11916).
var firstToServeOldShims = map[int]int{0: 6, 1: 2}

// RaisesMajor reports whether the shims of one containerd are beyond the other. It is false if a version is unknown.
func RaisesMajor(from, to string) bool {
	var old, next int
	_, fromErr := fmt.Sscanf(from, "%d.", &old)
	_, toErr := fmt.Sscanf(to, "%d.", &next)
	return fromErr == nil && toErr == nil && next > old
}

// CheckCrossing judges a change of containerd under running pods, which keep the shims that they have.
func CheckCrossing(from, to string) (refusal, doubt error) {
	if RaisesMajor(to, from) {
		return nil, failure.Errorf(job.ContainerRuntime, "containerd %s cannot take up the containers that were started under %s, "+
			"which run on unmanaged and may keep their ports: reboot the node after the change", to, from)
	}
	var minor, patch int
	if n, _ := fmt.Sscanf(to, "2.%d.%d", &minor, &patch); n == 2 && RaisesMajor(from, to) && patch < firstToServeOldShims[minor] {
		return failure.Finding(job.ContainerRuntime,
			fmt.Sprintf("containerd %s cannot reliably restart a container in a pod that was started under %s", to, from),
			fmt.Sprintf("List containerd 2.%d.%d or later in the ReleaseCatalog.", minor, firstToServeOldShims[minor])), nil
	}
	return nil, nil
}
