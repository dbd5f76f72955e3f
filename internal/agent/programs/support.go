package programs

import (
	"fmt"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	// firstMinorWithoutContainerd1 has a kubelet that must ask the runtime for its cgroup driver, which containerd
	// answers from 2.0 on.
	firstMinorWithoutContainerd1 = 38

	supportRemedy = "List a newer containerd for that release in the ReleaseCatalog, or install one on the node."
)

// CheckSupport returns a refusal if a containerd cannot work with a Kubernetes, and else a doubt if containerd's
// RELEASES.md does not list its minor for that Kubernetes.
func CheckSupport(containerd string, kubernetes version.Version) (refusal, doubt error) {
	var major, minor int
	if _, err := fmt.Sscanf(strings.TrimPrefix(containerd, "v"), "%d.%d", &major, &minor); err != nil {
		return nil, nil //nolint:nilerr // A build that does not know its version may well work.
	}
	before := func(thatMajor, thatMinor int) bool {
		return major < thatMajor || (major == thatMajor && minor < thatMinor)
	}
	refuse := func(needed string) error {
		return failure.Finding(job.ContainerRuntime,
			fmt.Sprintf("Kubernetes %s does not work with containerd %s, and needs %s or later", kubernetes, containerd, needed), supportRemedy)
	}

	var tested string
	switch k := kubernetes.Minor(); {
	case k >= firstMinorWithoutContainerd1 && before(2, 0):
		return refuse("2.0"), nil
	case before(1, 6):
		return refuse("1.6"), nil
	case k >= 36 && before(2, 2):
		tested = "2.2 and later"
	case k == 35 && before(2, 1) && (major != 1 || minor != 7):
		tested = "1.7, and 2.1 and later"
	default:
		return nil, nil
	}
	return nil, failure.Errorf(job.ContainerRuntime, "containerd %s is not recommended for Kubernetes %s, as %s are. %s", containerd, kubernetes, tested, supportRemedy)
}
